#compdef {{.Name}}
# Completion of {{.Name}} for zsh, generated from its command line.

{{.Function}}__text() { _message value }
{{.Function}}__file() { _files }
{{.Function}}__directory() { _files -/ }
{{.Function}}__agent() {
	local socket=${${(Q)opt_args[--socket]}:-$socket} expl
	_wanted agents expl agent compadd -- $(runeward ${socket:+--socket=$socket} agents 2>/dev/null | {{template "agent words"}})
}
{{.Function}}__charter() {
	local expl
	_wanted charters expl Charter compadd -- $(runeward list 2>/dev/null | {{template "charter words"}})
}
{{.Function}}__task() {
	local socket=${${(Q)opt_args[--socket]}:-$socket} expl
	_wanted tasks expl task compadd -- $(runeward ${socket:+--socket=$socket} tasks 2>/dev/null | {{template "task words"}})
}
{{$program := .Function}}{{range .All}}
{{.Function}}_line() {
	local curcontext=$curcontext context state state_descr line
	local -A opt_args
{{- if .TakesCommand}}
	local end=$words[(i)--]
	if ((end < CURRENT)); then
		shift $end words
		((CURRENT -= end))
		_normal
		return
	fi
{{- else if .TakesPaths}}
	if (($words[(i)--] < CURRENT)); then
		_files
		return
	fi
{{- end}}
	_arguments -C -S
{{- range $o := .Accepted}}{{range .Names}}
{{- $repeat := ""}}{{if $o.Repeats}}{{$repeat = "*"}}{{end}} \
		{{if $o.Kind}}{{printf "%s%s=[%s]:%s:%s__%s" $repeat . (zshLabel $o.Summary) (zshLabel $o.Placeholder) $program $o.Kind | quote}}
		{{- else}}{{printf "%s[%s]" . (zshLabel $o.Summary) | quote}}{{end}}
{{- end}}{{end}}
{{- range .Arguments}} \
		':{{.}}:{{$program}}__{{.}}'
{{- end}}
{{- if .Verbs}} \
		'(-):verb:->verb' '(-)*::argument:->argument' && return

	local socket=${${(Q)opt_args[--socket]}:-$socket}
	local -a verbs=(
{{- range .Verbs}}
		{{printf "%s:%s" .Name .Summary | quote}}
{{- end}}
	)
	case $state:$words[1] in
	verb:*) _describe verb verbs ;;
{{- range .Verbs}}
	argument:{{.Name}}) {{.Function}}_line ;;
{{- end}}
	*) return 1 ;;
	esac
{{- end}}
}
{{end}}
local socket=
{{.Function}}_line
