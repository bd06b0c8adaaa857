package job

// This file caches a one-node job. Every step reads it, so it is coded without reflection.

import (
	"bytes"
	"encoding/binary"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/allocation"
)

const oneNodeFile = "/node"

type oneNode struct {
	node           engine.Node
	site           Site
	threadsPerCore int
	complete       bool // the controller has confirmed that this is all of the job
}

func (o *oneNode) size() int { return o.node.CPUs.Len() + o.node.GPUs.Len() }

func (o *oneNode) flags() [5]*bool {
	placement := &o.site.Placement
	return [...]*bool{&o.complete, &o.site.KillOnBadExit, &placement.BlockAcrossSockets, &placement.PackNodes, &placement.OneTaskPerCore}
}

const oneNodeNumbers = 6

func (o *oneNode) encode() (data []byte) {
	flags := 0
	for bit, flag := range o.flags() {
		if *flag {
			flags |= 1 << bit
		}
	}
	site := o.site
	for _, number := range [oneNodeNumbers]int{
		flags, o.threadsPerCore, int(site.KillWait), int(site.WaitTime), int(site.Placement.Binding), int(site.Placement.Fallback),
	} {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	return append(append(data, site.MPI+"\n"...), allocation.EncodeNode(o.node)...)
}

func decodeOneNode(data []byte) (o oneNode, ok bool) {
	if len(data) < 8*oneNodeNumbers {
		return o, false
	}
	number := func(index int) int { return int(binary.LittleEndian.Uint64(data[8*index:])) }
	for bit, flag := range o.flags() {
		*flag = number(0)&(1<<bit) != 0
	}
	o.threadsPerCore, o.site.KillWait, o.site.WaitTime = number(1), time.Duration(number(2)), time.Duration(number(3))
	o.site.Placement.Binding, o.site.Placement.Fallback = engine.CPUBindMode(number(4)), engine.CPUBindMode(number(5))
	mpi, encoded, _ := bytes.Cut(data[8*oneNodeNumbers:], []byte{'\n'})
	node, err := allocation.DecodeNode(encoded)
	o.site.MPI, o.node = string(mpi), node
	return o, err == nil
}

func (j *Job) readOneNode() (oneNode, bool) { return decodeOneNode(j.readState(oneNodeFile)) }
