package mpiexec

// This file reads lists of hosts and of programs.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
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

func indexOf(nodes []engine.Node) hostlist.Index {
	names := make([]string, len(nodes))
	for i := range nodes {
		names[i] = nodes[i].Name
	}
	return hostlist.NewIndex(names)
}

// hostLists returns those that the command line has.
func (l *commandLine) hostLists() []*[]host {
	lists := []*[]host{&l.hosts}
	for _, p := range l.programs {
		lists = append(lists, &p.hosts)
	}
	return slices.DeleteFunc(lists, func(hosts *[]host) bool { return len(*hosts) == 0 })
}

// useJobsNames spells each host as the job does, and drops the one of -nolocal. glaunch refuses a host that the job lacks.
func (l *commandLine) useJobsNames(nodes []engine.Node) error {
	index := indexOf(nodes)
	spell := func(name *string) {
		if at, found := index.Find(*name); found {
			*name = nodes[at].Name
		}
	}
	spell(&l.excluded)
	for _, hosts := range l.hostLists() {
		for i := range *hosts {
			spell(&(*hosts)[i].name)
		}
		*hosts = slices.DeleteFunc(*hosts, func(h host) bool { return h.name == l.excluded })
		if len(*hosts) == 0 {
			return errOnlyLocal()
		}
	}
	return nil
}

func errOnlyLocal() error { return errors.New("-nolocal leaves no host to run on") }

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
