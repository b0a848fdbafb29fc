# Completion of {{.Name}} for fish, generated from its command line.
{{$f := printf "_%s" .Function}}
# Prints the verb so far, how many arguments follow it (or --), and any socket.
function {{$f}}_place
    set -l verb {{.Name}}
    set -l position 0
    set -l option
    set -l socket
    for word in (commandline -opc)[2..]
        if test -n "$option"
            test $option = --socket; and set socket $word
            set option
        else if test "$word" = --
            set position --
            break
        else if string match -q -- '--socket=*' $word
            set socket (string split -m 1 = -- $word)[2]
        else if contains -- "$verb $word"{{range $v := .All}}{{range .Accepted}}{{if .Kind}}{{range .Names}} {{printf "%s %s" $v.Path . | fishQuote}}{{end}}{{end}}{{end}}{{end}}
            set option $word
        else if contains -- "$verb $word"{{range .All}} {{fishQuote .Path}}{{end}}; and test $position = 0
            set verb "$verb $word"
        else if not string match -q -- '-*' $word
            set position (math $position + 1)
        end
    end
    printf '%s\n' $verb $position $socket
end

# With no position, any place before -- will do.
function {{$f}}_at -a verb position
    set -l place ({{$f}}_place)
    test $place[1] = $verb; or return
    if test -n "$position"
        test $place[2] = $position
    else
        test $place[2] != --
    end
end

function {{$f}}_text
end

function {{$f}}_file
    __fish_complete_path (commandline -ct | string replace -r -- '^-[^=]*=' '')
end

function {{$f}}_directory
    __fish_complete_directories (commandline -ct | string replace -r -- '^-[^=]*=' '')
end

function {{$f}}_agent
    runeward --socket=({{$f}}_place)[3..] agents 2>/dev/null | {{template "agent words"}}
end

function {{$f}}_charter
    runeward list 2>/dev/null | {{template "charter words"}}
end

function {{$f}}_task
    runeward --socket=({{$f}}_place)[3..] tasks 2>/dev/null | {{template "task words"}}
end

function {{$f}}_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

complete -c {{.Name}} -f
{{- $program := .Name}}{{range $v := .All}}
{{range .Verbs}}
complete -c {{$program}} -n "{{$f}}_at '{{$v.Path}}' 0" -a {{.Name}} -d {{fishQuote .Summary}}
{{- end}}
{{- range .Accepted}}
complete -c {{$program}} -n "{{$f}}_at '{{$v.Path}}'"
{{- range .Names}}{{if eq (len .) 2}} -s {{slice . 1}}{{else}} -l {{slice . 2}}{{end}}{{end}}
{{- with .Kind}} -x -a '({{$f}}_{{.}})'{{end}} -d {{fishQuote .Summary}}
{{- end}}
{{- range $position, $kind := .Arguments}}
complete -c {{$program}} -n "{{$f}}_at '{{$v.Path}}' {{$position}}" -a '({{$f}}_{{$kind}})'
{{- end}}
{{- if .TakesCommand}}
complete -c {{$program}} -n "{{$f}}_at '{{$v.Path}}' --" -a '({{$f}}_command)'
{{- else if .TakesPaths}}
complete -c {{$program}} -n "{{$f}}_at '{{$v.Path}}' --" -a '({{$f}}_file)'
{{- end}}
{{- end}}
