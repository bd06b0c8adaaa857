package pmi

// This file serves programs that are each a job of one rank, apart from their step's. Each has a family of its own.

type singletonID struct{ node, number int }

func (e *Exchange) receiveFromSingleton(node int, m *Message) {
	id := singletonID{node, m.Singleton}
	e.mu.Lock()
	if e.singletons[id] == nil {
		e.addSingleton(id)
	}
	own := e.singletons[id]
	if m.Kind == Left {
		delete(e.singletons, id)
	}
	e.mu.Unlock()

	own.update(func() {
		own.serve(delivery{endpoint{own, 0}, m})
		if m.Kind != Left {
			return
		}
		own.running[0] = 0
		own.nodeEnded(endpoint{own, 0})
		if !m.OK {
			close(own.died)
		}
	})
}

func (e *Exchange) addSingleton(id singletonID) {
	job := NewJob(e.job.Name, Layout{Nodes: []string{e.layout.Nodes[id.node]}, NodeOfRank: []int32{0}})
	send := func(_ int, m *Message) {
		addressed := *m
		addressed.Singleton = id.number
		e.send(id.node, &addressed)
	}
	own := (&family{start: e.start}).add(job, send, e.fail)
	own.died = make(chan struct{})
	if e.singletons == nil {
		e.singletons = map[singletonID]*Exchange{}
	}
	e.singletons[id] = own
}
