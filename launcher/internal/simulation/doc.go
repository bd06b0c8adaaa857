// Package simulation has only tests and benchmarks. They run the real glaunch and its real coordinator
// against thousands of real agents, which share a few processes and only play their tasks.
package simulation
