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

// A node asks for withheld pairs one at a time, until it has asked for so many that all the rest
// at once is cheaper: at least fewMisses, and one for every pairsPerMiss that there are.
const (
	fewMisses    = 512
	pairsPerMiss = 64
)

// store is a node's copy of the job's key-value space, and the attributes that stay on the node.
type store struct {
	values     map[string]string
	unshared   []Pair // put here since the last barrier
	withheld   int    // pairs at the exchange, or 0 if values has them all
	misses     int
	attributes map[attributeKey]string
	awaited    map[attributeKey][]func(value string)
}

// attributeKey includes the round, so that a script's second MPI program does not find the first one's values.
type attributeKey struct {
	round int
	name  string
}

func newStore() store {
	return store{values: map[string]string{}, attributes: map[attributeKey]string{}, awaited: map[attributeKey][]func(string){}}
}

func (s *store) add(pairs []Pair) {
	for _, pair := range pairs {
		s.values[pair.Key] = pair.Value
	}
}

// keepOnly forgets other nodes' pairs, which the withheld ones may have replaced.
func (s *store) keepOnly(own []Pair, withheld int) {
	s.values, s.withheld, s.misses = map[string]string{}, withheld, 0
	s.add(own)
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

// Get returns what this node has of a key.
func (l *Local) Get(key string) (value string, found bool) {
	if key == MappingKey {
		return l.Mapping(lineMapping)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	value, found = l.store.values[key]
	if !found && l.Job.Parent != nil {
		return l.Job.Parent.preloaded(key)
	}
	return value, found
}

// Find is Get for the whole job: it asks the exchange for a pair that a barrier withheld, and then runs
// answered in a goroutine of its own. It never waits for a put, because MPICH probes for keys that nobody puts.
func (l *Local) Find(key string, answered func(value string, found bool)) {
	value, found := l.Get(key)
	if found || key == "" {
		answered(value, found)
		return
	}
	request, withheld := l.miss(key)
	if !withheld {
		answered(l.Get(key))
		return
	}
	l.Ask(request, func(answer *Message) {
		l.mu.Lock()
		l.store.add(answer.Pairs)
		l.store.add(l.store.unshared)
		if request.Name == "" {
			l.store.withheld = 0
		}
		l.mu.Unlock()
		answered(l.Get(key))
	})
}

func (l *Local) miss(key string) (request Message, withheld bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.store.misses++
	if l.store.misses == max(fewMisses, l.store.withheld/pairsPerMiss) {
		key = ""
	}
	return Message{Kind: Get, Name: key}, l.store.withheld > 0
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
