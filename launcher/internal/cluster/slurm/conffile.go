package slurm

// This file reads slurm.conf and the files beside it.

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	maxConfMiB      = 16
	maxIncludeDepth = 4
)

// confPath is that of slurm.conf, which Slurm gives to every job and step.
func (e Env) confPath() string { return cmp.Or(e.Get("SLURM_CONF"), "/etc/slurm/slurm.conf") }

// BesideConf finds a file that slurm.conf names. A relative path starts at its folder, as on a node without a slurm.conf of its own.
func (e Env) BesideConf(path string) string { return process.Within(filepath.Dir(e.confPath()), path) }

// readConf passes on the values of each line, by their keys in lower case.
func readConf(path string, take func(fields) error) error {
	return readIncluded(filepath.Dir(path), path, 0, take)
}

func readIncluded(folder, path string, depth int, take func(fields) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var words []string
	return text.EachLine(file, maxConfMiB, func(line string) error {
		line, _, _ = strings.Cut(line, "#")
		line, continues := strings.CutSuffix(strings.TrimSpace(line), `\`)
		words = append(words, strings.Fields(line)...)
		if continues {
			return nil
		}
		defer func() { words = nil }()
		if len(words) == 2 && strings.EqualFold(words[0], "include") && depth < maxIncludeDepth {
			return readIncluded(folder, process.Within(folder, words[1]), depth+1, take)
		}
		values := fields{}
		for _, word := range words {
			key, value, _ := strings.Cut(word, "=")
			values[strings.ToLower(key)] = strings.Trim(value, `"`)
		}
		return take(values)
	})
}
