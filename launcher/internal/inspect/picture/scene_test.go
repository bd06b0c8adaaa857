package picture

import (
	"flag"
	"strings"
	"testing"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/options"
)

// tester is what *testing.T and *rapid.T share.
type tester interface{ Fatal(...any) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ids(text string) idset.Set { return must(idset.Parse(text)) }

// laidOut gives every node the same tasks, each written as "CPUs" or "CPUs/GPUs".
func laidOut(cluster string, tasks ...string) Scene {
	scene := Scene{Allocation: must(allocation.Described(cluster))}
	for index, node := range scene.Allocation.Nodes {
		part := engine.NodePlan{Holding: engine.Holding{Node: node.Name}, Index: index}
		for _, text := range tasks {
			cpus, gpus, _ := strings.Cut(text, "/")
			part.Tasks = append(part.Tasks, engine.Task{Rank: scene.Plan.Tasks, CPUs: ids(cpus), GPUs: ids(gpus)})
			part.CPUs, part.GPUs = part.CPUs.Union(ids(cpus)), part.GPUs.Union(ids(gpus))
			scene.Plan.Tasks++
		}
		scene.Plan.Nodes = append(scene.Plan.Nodes, part)
	}
	return scene
}

// crowded has a CPU in every state.
func crowded() Scene {
	scene := laidOut("sockets=2,cores=8,threads=2,gpus=4", "0-1,16-17/0", "2-3,18/0", "2-3,18")
	node := &scene.Allocation.Nodes[0]
	node.CPUs, node.GPUs = ids("0-12,16-28"), ids("0-2")
	scene.Plan.Nodes[0].CPUs = ids("0-3,16-19")
	scene.Usage.Held = []engine.Holding{{Node: "n1", CPUs: ids("8-10,24-26"), GPUs: ids("2")}}
	scene.Usage.Shared = []engine.Holding{{Node: "n1", CPUs: ids("0,4,16,20")}}
	scene.Explanation = engine.Explanation{Reasons: []string{"a reason"}, Mistakes: []string{"a mistake"}}
	return scene
}

func shown(t tester, form options.DryRun, scene Scene, style Style) string {
	var out strings.Builder
	if err := Show(&out, form, scene, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func drawn(t tester, scene Scene) string { return shown(t, options.DryRunPicture, scene, Style{}) }

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default, which the command line overrides
	m.Run()
}
