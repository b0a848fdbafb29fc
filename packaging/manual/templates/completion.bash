# Completion of {{.Name}} for bash, generated from its command line.

# Sets the caller's verbs, options, values, arguments, takes_command and takes_paths.
{{.Function}}_describe() {
	case $1 in
{{- range .All}}
	{{quote .Path}})
		verbs=({{range .Verbs}} {{.Name}}{{end}} )
		options=({{range .Accepted}} {{index .Names 0}}{{end}} )
		values=({{range $o := .Accepted}}{{if .Kind}}{{range .Names}} [{{.}}]={{$o.Kind}}{{end}}{{end}}{{end}} )
		arguments=({{range .Arguments}} {{.}}{{end}} ) takes_command={{.TakesCommand}} takes_paths={{.TakesPaths}}
		;;
{{- end}}
	esac
}

{{.Function}}() {
	local cur prev words cword split
	_init_completion -s || return

	local verb={{.Name}} verbs options arguments takes_command takes_paths position=0 kind= socket= word i
	local -A values
	{{.Function}}_describe "$verb"
	for ((i = 1; i < cword; i++)); do
		word=${words[i]}
		if [[ $kind ]]; then
			[[ ${words[i - 1]} == --socket ]] && socket=$word
			kind=
		elif [[ $word == -- ]]; then
			$takes_paths && _filedir
			$takes_command || return 0
			# COMP_WORDS is also split at each =, so it counts differently.
			for ((i = 1; ; i++)); do [[ ${COMP_WORDS[i]} == -- ]] && break; done
			_command_offset $((i + 1))
			return
		elif [[ $word == --socket=* ]]; then
			socket=${word#*=}
		elif [[ $word == -* ]]; then
			kind=${values["$word"]-}
		elif [[ $position == 0 && " ${verbs[*]} " == *" $word "* ]]; then
			verb+=" $word"
			{{.Function}}_describe "$verb"
		else
			position=$((position + 1))
		fi
	done

	local offers=
	if [[ $split == true ]]; then
		kind=${values["$prev"]-}
	elif [[ $kind ]]; then
		:
	elif [[ $cur == -* ]]; then
		offers=${options[*]}
	elif ((position == 0 && ${#verbs[@]})); then
		offers=${verbs[*]}
	else
		kind=${arguments[position]-}
	fi
	case $kind in
	file) _filedir && return ;;
	directory) _filedir -d && return ;;
	agent) offers=$(runeward ${socket:+--socket "$socket"} agents 2>/dev/null | {{template "agent words"}}) ;;
	charter) offers=$(runeward list 2>/dev/null | {{template "charter words"}}) ;;
	task) offers=$(runeward ${socket:+--socket "$socket"} tasks 2>/dev/null | {{template "task words"}}) ;;
	esac
	[[ $offers ]] && mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$cur")
	return 0
}

complete -F {{.Function}} {{.Name}}
