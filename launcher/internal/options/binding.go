package options

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
)

// readBinding reads --cpu-bind, --hint and --mem-bind.
func (r *reader) readBinding() {
	var cpus cpuBinding
	var memory memoryBinding
	if r.has(optCPUBind) {
		r.readWords(optCPUBind, cpus.take)
	}
	if r.has(optMemBind) {
		r.readWords(optMemBind, memory.take)
	}
	if cpus.byRank {
		r.invocation.warn("--cpu-bind=rank is ignored, as in srun since 24.11; use threads, cores or map_cpu")
	}
	r.settleHint(&cpus)
	r.component.Request.CPUBind, r.component.CPUBind = cpus.CPUBind, cpus.BindReport
	r.component.Request.MemoryBind, r.component.MemoryBind = memory.MemoryBind, memory.BindReport
}

// A bindWord is a keyword of a binding, with the list that follows its colon.
type bindWord struct{ keyword, list string }

var errUnknownWord = errors.New("unknown word")

// readWords passes on the words of each setting, since repeats of a binding option add up.
// So a variable's "verbose" reports the command line's mode, and --cpu-bind=v reports the variable's.
func (r *reader) readWords(id id, take func(bindWord, setting) error) {
	for _, s := range r.settings {
		if s.option.id != id {
			continue
		}
		for _, word := range splitBinding(s.text) {
			err := take(word, s)
			if errors.Is(err, errUnknownWord) {
				err = s.option.unknownWord(word.keyword)
			}
			r.check(s, err)
		}
	}
}

// splitBinding cuts at the commas that are not within a list: "map_cpu:0,2,v" has two words.
func splitBinding(text string) (words []bindWord) {
	listStart, end := -1, -1
	for item := range strings.SplitSeq(text, ",") {
		end += len(item) + 1
		switch colon := strings.IndexAny(item, ":="); {
		case colon >= 0:
			listStart = end - len(item) + colon + 1
			words = append(words, bindWord{strings.ToLower(strings.TrimSpace(item[:colon])), text[listStart:end]})
		case strings.TrimSpace(item) == "":
		case listStart >= 0 && continuesList(strings.TrimSpace(item)):
			words[len(words)-1].list = text[listStart:end]
		default:
			listStart = -1
			words = append(words, bindWord{keyword: strings.ToLower(strings.TrimSpace(item))})
		}
	}
	return words
}

func continuesList(item string) bool {
	return item[0] >= '0' && item[0] <= '9' || strings.Trim(item, "0123456789abcdefABCDEF*") == ""
}

// parseList reads the ids of a map_ word or the masks of a mask_ word, with "*N" for repeats.
func (w bindWord) parseList() (sets []idset.Set, err error) {
	entries := slices.DeleteFunc(strings.Split(w.list, ","), func(entry string) bool { return strings.HasSuffix(entry, "*0") })
	if w.list == "" || len(entries) == 0 {
		return nil, fmt.Errorf("%s needs a list, as in %s:1,2", w.keyword, w.keyword)
	}
	for _, entry := range entries {
		value, repeats, err := cutRepeats(strings.TrimSpace(entry))
		if err != nil {
			return nil, err
		}
		set, err := w.parseEntry(value)
		if err != nil {
			return nil, err
		}
		if len(sets)+repeats > engine.MaxTasks {
			return nil, fmt.Errorf("the list is longer than the limit of %d entries", engine.MaxTasks)
		}
		for range repeats {
			sets = append(sets, set)
		}
	}
	return sets, nil
}

func (w bindWord) parseEntry(text string) (idset.Set, error) {
	if strings.HasPrefix(w.keyword, "mask") {
		return idset.ParseHex(text)
	}
	digits, base := text, 10
	if hex, found := strings.CutPrefix(strings.ToLower(text), "0x"); found {
		digits, base = hex, 16
	}
	number, err := strconv.ParseUint(digits, base, 16)
	if err != nil {
		return idset.Set{}, fmt.Errorf("%s is not one id from 0 to %d; a mask gives a task several", shown(text), idset.MaxID)
	}
	return idset.Of(int(number)), nil
}

// canonical spells "mapcpu" as "map_cpu".
func (w bindWord) canonical() string {
	for _, prefix := range [...]string{"map", "mask"} {
		if unit, found := strings.CutPrefix(w.keyword, prefix); found {
			return prefix + "_" + strings.TrimPrefix(unit, "_")
		}
	}
	return w.keyword
}

// takeVerbosity reports whether the word was one about reporting.
func (b *BindReport) takeVerbosity(word bindWord) bool {
	switch word.keyword {
	case "verbose", "v", "quiet", "q":
		b.Verbose = word.keyword[0] == 'v'
		return true
	}
	return false
}

// takeList notes the word's kind, and returns its list if it is a kind that has one.
func (b *BindReport) takeList(kind string, word bindWord) ([]idset.Set, error) {
	b.Kind, b.List = kind, word.list
	if strings.HasPrefix(kind, "map_") || strings.HasPrefix(kind, "mask_") {
		return word.parseList()
	}
	if word.list != "" {
		return nil, fmt.Errorf("%s takes no list", word.keyword)
	}
	return nil, nil
}

type cpuBinding struct {
	engine.CPUBind
	BindReport
	origin origin // of the last word that did more than report
	byRank bool
}

func (b *cpuBinding) take(word bindWord, from setting) (err error) {
	switch {
	case b.takeVerbosity(word):
		return nil
	case word.keyword == "rank":
		b.byRank = true
		return nil
	case word.keyword == "one_thread":
		b.OneThread, b.origin = true, from.origin
		return nil
	}
	mode, kind := cpuBindMode(word.canonical())
	if mode == engine.BindUnnamed {
		return errUnknownWord
	}
	b.Mode, b.origin = mode, from.origin
	b.CPUBind.List, err = b.takeList(kind, word)
	return err
}

func cpuBindMode(word string) (mode engine.CPUBindMode, kind string) {
	switch word {
	case "none", "no":
		return engine.BindNone, "none"
	case "threads", "thread":
		return engine.BindThreads, "threads"
	case "cores", "core":
		return engine.BindCores, "cores"
	case "sockets", "socket":
		return engine.BindSockets, "sockets"
	case "ldoms", "ldom":
		return engine.BindNUMA, "ldoms"
	case "map_cpu", "mask_cpu":
		return engine.BindCPUList, word
	case "map_ldom", "mask_ldom":
		return engine.BindNUMAList, word
	case "rank_ldom":
		return engine.BindNUMAByRank, word
	case "auto":
		return engine.BindAuto, word
	}
	return engine.BindUnnamed, ""
}

type memoryBinding struct {
	engine.MemoryBind
	BindReport
}

func (b *memoryBinding) take(word bindWord, _ setting) (err error) {
	if b.takeVerbosity(word) {
		return nil
	}
	kind := word.canonical()
	switch kind {
	case "prefer", "p":
		b.Prefer = true
		return nil
	case "none", "no":
		b.Mode, kind = engine.MemoryUnbound, "none"
	case "local":
		b.Mode = engine.MemoryLocal
	case "rank":
		b.Mode = engine.MemoryByRank
	case "map_mem", "mask_mem":
		b.Mode = engine.MemoryList
	default:
		return errUnknownWord
	}
	b.MemoryBind.List, err = b.takeList(kind, word)
	return err
}
