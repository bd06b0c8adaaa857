//go:build cgo

package libpmix

// This file serves PMIx_Spawn, and makes the family's other jobs known to libpmix as ranks come to need them.

// #include "shim.h"
import "C"

import (
	"cmp"
	"slices"
	"unsafe"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

//export onSpawn
func onSpawn(rank C.uint32_t, first *C.info_t, count C.size_t, apps *C.app_t, appCount C.size_t, callback, argument unsafe.Pointer) C.int {
	var programs []pmi.Program
	for _, app := range unsafe.Slice(apps, appCount) {
		programs = append(programs, programOf(app, unsafe.Slice(first, count)))
	}
	go func() {
		var m memory
		defer m.free()
		reply, status := <-current.send(pmix.SpawnFrame(int(rank), programs)), C.int(C.OUT_OF_RESOURCE)
		if reply.Code == 0 && current.learn(reply.Name) {
			status = C.SUCCESS
		}
		C.deliver_spawned(callback, argument, status, m.namespace(reply.Name))
	}()
	return C.SUCCESS
}

func programOf(app C.app_t, ofJob []C.info_t) pmi.Program {
	infos, words := slices.Concat(unsafe.Slice(app.infos, app.count), ofJob), texts(app.arguments)
	return pmi.Program{
		Command: append([]string{C.GoString(app.command)}, words[min(1, len(words)):]...), Ranks: int(app.ranks),
		Env:  append(texts(app.env), settings(infos)...),
		Host: cmp.Or(text(infos, "pmix.host"), text(infos, "host")), Path: text(infos, "path"),
		Dir: cmp.Or(text(infos, "pmix.wdir"), C.GoString(app.dir)),
	}
}

func settings(infos []C.info_t) (env []string) {
	for i := range infos {
		if keyOf(&infos[i]) == "pmix.envar.set" && infos[i].value.kind == C.TYPE_VARIABLE {
			setting := dataOf[[2]*C.char](&infos[i].value)
			env = append(env, C.GoString(setting[0])+"="+C.GoString(setting[1]))
		}
	}
	return env
}

// learn registers a job of the family as one with no ranks at this server. It must not run on libpmix's thread.
func (h *host) learn(name string) (isKnown bool) {
	h.learning.Lock()
	defer h.learning.Unlock()
	if h.known[name] {
		return true
	}
	reply := <-h.send(pmix.Frame{Kind: pmix.Describe, Name: name})
	h.known[name] = reply.Code == 0 && h.registerJob(reply.Job(), nil) == nil
	return h.known[name]
}
