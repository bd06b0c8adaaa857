# Completion for glaunch. To use it under srun's name too: complete -o default -F _glaunch srun

_glaunch_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
	if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[=:] ]]; then
		compopt -o nospace 2>/dev/null
	fi
	return 0
}

# The words of an option's value; with none, bash falls back to file names.
_glaunch_value() {
	case $1 in
	#VALUES
	esac
}

_glaunch() {
	local options='#OPTIONS'
	local with_value=' #WITH_VALUE '
	local -a words
	local at current
	# COMP_WORDS is also cut at "=" and ":", which are within options here.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
	current=${words[-1]%.}
	COMPREPLY=()
	for ((at = 1; at < ${#words[@]} - 1; at++)); do
		if [[ $with_value == *" ${words[at]} "* ]]; then
			((++at < ${#words[@]} - 1)) || { _glaunch_value "${words[at - 1]}" "$current"; return; }
		elif [[ ${words[at]} != -* ]]; then
			return # the command's own arguments
		fi
	done
	case $current in
	--*=*) _glaunch_value "${current%%=*}" "${current#*=}" ;;
	-*) _glaunch_offer -W "$options" -- "$current" ;;
	*/*) ;;
	*) _glaunch_offer -c -- "$current" ;;
	esac
}

complete -o default -F _glaunch glaunch
