package attempt

// This file makes an item's step from the farm's.

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/streams"
)

const longestVariable = 64 << 10

// Filler is plain data, so a worker can fill in the items that it is sent.
type Filler struct {
	items.Marks
	TypedName, TypedDir, TypedExport bool // only what was typed can hold marks
}

// NewFiller reads a farm's command line.
func NewFiller(invocation *options.Invocation) *Filler {
	t := invocation.Template
	return &Filler{items.FindMarks(invocation.Step.Farm.Table, slices.Concat(t.Texts, t.Open)), t.TypedName, t.TypedDir, t.TypedExport}
}

// NewRequest is step.NewRequest for items.
func NewRequest(invocation *options.Invocation) step.Request {
	request := *step.NewRequest(invocation)
	request.Interrupt = options.InterruptQuits
	for index := range request.Components {
		request.Components[index].RequireDir = true
	}
	return request
}

// Request returns the attempt's step, with its item in place of the marks.
func (f *Filler) Request(a *Attempt) *step.Request {
	request, item := *a.Request, a.Item
	put := func(text string) string { return f.Fill(text, item) }
	own := []string{"GLAUNCH_ITEM=" + strconv.Itoa(item.Number), "GLAUNCH_ITEM_TRY=" + strconv.Itoa(a.Try), "GLAUNCH_ITEM_LINE"}
	if len(item.Line) <= longestVariable {
		own[2] += "=" + item.Line
	}
	if withheld := request.Farm.Withheld; withheld != 0 {
		own = append(own, options.WithheldVariable+"="+strconv.Itoa(int(withheld)))
	}
	request.Name = f.Name(a.Request, item)
	if f.TypedName {
		own = append(own, "SLURM_JOB_NAME="+request.Name)
	}
	request.Components = slices.Clone(request.Components)
	for index := range request.Components {
		c := &request.Components[index]
		c.Command, c.Variables = f.Command(c.Command, item), slices.Concat(c.Variables, own)
		c.Append = c.Append || a.Try > 1 // the file may be the only record of why the attempt before failed
		c.Stdin.File, c.Stdout.File, c.Stderr.File = c.Stdin.File.MapText(put), c.Stdout.File.MapText(put), c.Stderr.File.MapText(put)
		if f.TypedDir {
			dir := put(c.Dir)
			c.Dir, c.MakesDir = dir, dir != c.Dir
		}
		if f.TypedExport {
			typed := c.Export.Named
			c.Export.Named = f.FillAll(typed, item)
			for at, entry := range c.Export.Named {
				if entry != typed[at] && strings.Contains(typed[at], "=") { // with ALL, the caller's value would win
					c.Variables = append(c.Variables, entry)
				}
			}
		}
	}
	return &request
}

// Name is that of an item's step.
func (f *Filler) Name(request *step.Request, item items.Item) string {
	if f.TypedName {
		return f.Fill(request.Name, item)
	}
	return request.Name
}

// CommandOf is an item's command.
func (f *Filler) CommandOf(request *step.Request, item items.Item) []string {
	return f.Command(request.Components[0].Command, item)
}

// Path names an item's file.
func (f *Filler) Path(setting *step.Setting, request *step.Request, name streams.Pattern, item items.Item, stepID int) string {
	named := step.Request{}
	named.Name = f.Name(request, item)
	return name.MapText(func(text string) string { return f.Fill(text, item) }).Expand(setting.FileNames(&named, stepID))
}
