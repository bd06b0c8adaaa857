package mpiexec

// This file reads lists of hosts and of programs.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

const fileLimitMiB = 64

// host is an entry of a host list.
type host struct {
	name  string
	slots int // 0 if not given
}

// eachLine passes on a file's lines without their comments, and takes a file with none for a mistake.
func eachLine(path string, take func(line string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read '%s': %w", path, text.WithoutPath(err))
	}
	defer file.Close()
	comment, isEmpty := regexp.MustCompile(`(^|\s+)#.*`), true
	err = text.EachLine(file, fileLimitMiB, func(line string) error {
		line = comment.ReplaceAllString(line, "")
		if line == "" {
			return nil
		}
		isEmpty = false
		return take(line)
	})
	if err == nil && isEmpty {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, text.WithoutPath(err))
	}
	return nil
}

func (l *commandLine) addHosts(hosts *[]host, list string) error {
	for entry := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		name, slots, hasSlots := strings.Cut(entry, ":")
		h := host{name: l.nodeName(name)}
		if name == "" || strings.ContainsAny(name, " \t[]/") || hasSlots && parseCount(slots, &h.slots) != nil {
			return fmt.Errorf("has the host '%.60s', which is not HOST or HOST:SLOTS, with 1 or more slots", entry)
		}
		*hosts = append(*hosts, h)
	}
	return nil
}

func (l *commandLine) nodeName(name string) string {
	if name != "localhost" && name != "127.0.0.1" {
		return name
	}
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(own, ".")
	return cmp.Or(l.env.Get("SLURMD_NODENAME"), own)
}

func (l *commandLine) readHostFile(path string) error {
	form := regexp.MustCompile(`^([\w.-]+)(?:(?:\s*:\s*|\s+slots\s*=\s*)(\d+))?(?:\s+max[-_]slots\s*=\s*\d+)?$`)
	l.hosts = nil
	return eachLine(path, func(line string) error {
		parts := form.FindStringSubmatch(line)
		if parts == nil {
			return fmt.Errorf("'%.60s' in %s is not HOST, HOST:SLOTS or HOST slots=SLOTS", line, path)
		}
		return l.addHosts(&l.hosts, strings.TrimSuffix(parts[1]+":"+parts[2], ":"))
	})
}

// readConfigFile puts the file's programs, joined by colons, in place of the option.
func (l *commandLine) readConfigFile(path string) error {
	if l.configFile != "" {
		return fmt.Errorf("can be given only once, and not within '%s'", l.configFile)
	}
	l.configFile = path
	var words []string
	continues := true
	err := eachLine(path, func(line string) error {
		if strings.ContainsAny(line, `"'`) {
			return errors.New("quotes are not supported; put such a command in a script")
		}
		if !continues {
			words = append(words, ":")
		}
		line, continues = strings.CutSuffix(line, `\`)
		words = append(words, strings.Fields(line)...)
		return nil
	})
	l.rest = append(words, l.rest...)
	return err
}
