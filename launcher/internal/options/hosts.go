package options

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/text"
)

// loadHosts reads a host file: lists on any number of lines, with comments after "#".
func loadHosts(path string) ([]string, error) {
	file, err := openText(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readHostFile(file)
}

func readHostFile(input io.Reader) (hosts []string, err error) {
	err = text.EachLine(input, maxFileMiB, func(line string) (err error) {
		list, _, _ := strings.Cut(line, "#")
		hosts, err = appendHosts(hosts, list)
		return err
	})
	return hosts, err
}

// appendHosts expands a list such as "n[1-2],gpu7*3", keeping its order and its repeats.
func appendHosts(hosts []string, list string) ([]string, error) {
	for _, entry := range splitHosts(list) {
		names, repeats, err := parseHostEntry(entry)
		if err != nil {
			return nil, err
		}
		if len(hosts)+len(names)*repeats > engine.MaxTasks {
			return nil, fmt.Errorf("the list is longer than the limit of %d entries", engine.MaxTasks)
		}
		for _, name := range names {
			for range repeats {
				hosts = append(hosts, name)
			}
		}
	}
	return hosts, nil
}

// splitHosts cuts at the commas and spaces that are outside brackets.
func splitHosts(list string) (entries []string) {
	start, inBrackets := 0, false
	for at, c := range list + "," {
		switch {
		case at < len(list) && (c == '[' || c == ']'):
			inBrackets = c == '['
		case at == len(list) || !inBrackets && (c == ',' || unicode.IsSpace(c)):
			if entry := strings.TrimSpace(list[start:at]); entry != "" {
				entries = append(entries, entry)
			}
			start = at
			if c == ',' {
				start++
			}
		}
	}
	return entries
}

func parseHostEntry(entry string) (names []string, repeats int, err error) {
	if strings.ContainsAny(entry, `=:;"'`) || entry[0] == '*' {
		return nil, 0, fmt.Errorf("%s is not a host; write names such as n1,n[2-4], and n1*4 to repeat one", shown(entry))
	}
	pattern, repeats, err := cutRepeats(entry)
	if err != nil {
		return nil, 0, err
	}
	names, err = hostlist.Expand(pattern)
	return names, repeats, err
}

// cutRepeats reads the "*N" that may follow an entry of a list.
func cutRepeats(entry string) (value string, repeats int, err error) {
	value, count, repeated := strings.Cut(entry, "*")
	if !repeated {
		return value, 1, nil
	}
	if repeats, err = parseCount(count); err != nil {
		return "", 0, fmt.Errorf("after the * of %s, %w", shown(entry), err)
	}
	return value, repeats, nil
}

func distinct(hosts []string) []string {
	if len(hosts) < 2 {
		return hosts
	}
	var kept []string
	seen := map[string]bool{}
	for _, host := range hosts {
		if !seen[host] {
			seen[host], kept = true, append(kept, host)
		}
	}
	return kept
}
