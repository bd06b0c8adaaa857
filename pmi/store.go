package pmi

import "fmt"

// The limits that clients are told, in bytes.
const (
	MaxName  = 256
	MaxKey   = 64
	MaxValue = 1024
)

// MappingKey is the preloaded key that tells which ranks share a node.
const MappingKey = "PMI_process_mapping"

// store is a node's copy of the job's key-value space, and the attributes that stay on the node.
type store struct {
	values     map[string]string
	unshared   []Pair // put here since the last barrier
	attributes map[attributeKey]string
	awaited    map[attributeKey][]func(value string)
}

// attributeKey includes the round, so that a script's second MPI program does not find the first one's values.
type attributeKey struct {
	round int
	name  string
}

func newStore(job Job) store {
	s := store{values: map[string]string{}, attributes: map[attributeKey]string{}, awaited: map[attributeKey][]func(string){}}
	if mapping, fits := processMapping(job.NodeOfRank); fits {
		s.values[MappingKey] = mapping
	}
	return s
}

func checkPair(key, value string) error {
	switch {
	case key == "" || len(key) > MaxKey:
		return fmt.Errorf("a key of %d bytes, where 1 to %d are allowed", len(key), MaxKey)
	case len(value) > MaxValue:
		return fmt.Errorf("a value of %d bytes for key %q, where %d are allowed", len(value), key, MaxValue)
	}
	return nil
}

// Put stores a value: at once for this node, and with the next barrier for the others.
func (l *Local) Put(key, value string) error {
	if err := checkPair(key, value); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.store.values[key] = value
	l.store.unshared = append(l.store.unshared, Pair{key, value})
	return nil
}

// Get never waits, because MPICH probes for keys that nobody puts.
func (l *Local) Get(key string) (value string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value, found = l.store.values[key]
	return value, found
}

// PutAttribute stores a value for the ranks of this node.
func (l *Local) PutAttribute(rank int, name, value string) error {
	if err := checkPair(name, value); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := attributeKey{l.member(rank).round, name}
	l.store.attributes[key] = value
	for _, found := range l.store.awaited[key] {
		go found(value)
	}
	delete(l.store.awaited, key)
	return nil
}

// Attribute returns what a rank of this node has put.
func (l *Local) Attribute(rank int, name string) (value string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value, found = l.store.attributes[attributeKey{l.member(rank).round, name}]
	return value, found
}

// AwaitAttribute runs found, in a goroutine of its own, once the attribute exists.
func (l *Local) AwaitAttribute(rank int, name string, found func(value string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := attributeKey{l.member(rank).round, name}
	if value, ok := l.store.attributes[key]; ok {
		go found(value)
		return
	}
	l.store.awaited[key] = append(l.store.awaited[key], found)
}
