package options

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed completion.bash
var completionTemplate string

// BashCompletion returns a script that completes options, their keywords and the command.
func BashCompletion() string {
	var names, withValue, values []string
	for o := range allOptions {
		names = append(names, o.completion())
		forms := o.spellings()
		for at := range forms {
			forms[at], _, _ = strings.Cut(strings.Replace(forms[at], "[=", "=", 1), "=")
		}
		if o.value != "" && !o.is(optional) {
			withValue = append(withValue, forms...)
		}
		if o.words != "" {
			values = append(values, fmt.Sprintf(`%s) _glaunch_offer -W '%s' -- "$2" ;;`, strings.Join(forms, " | "), strings.Join(o.stems(), " ")))
		}
	}
	return strings.NewReplacer("#OPTIONS", strings.Join(names, " "), "#WITH_VALUE", strings.Join(withValue, " "),
		"#VALUES", strings.Join(values, "\n\t")).Replace(completionTemplate)
}

// completions answers --autocomplete with the long options that start with the prefix, one a line.
// With no match it is one blank line, since an empty reply would mean a step to run.
func completions(prefix string) string {
	var matches []string
	for o := range allOptions {
		if word := o.completion(); strings.HasPrefix(word, prefix) {
			matches = append(matches, word)
		}
	}
	return strings.Join(matches, "\n") + "\n"
}

func (o *option) completion() string {
	if o.value == "" || o.is(optional) {
		return "--" + o.name
	}
	return "--" + o.name + "="
}
