package pmi

// names is what the ranks of a step have published for each other, as with MPI_Publish_name.
type names struct {
	published map[string]*Message
	awaited   map[string][]delivery
}

// serve returns the answers that a request brings about, to its own node or to those that waited.
func (n *names) serve(request delivery) []delivery {
	if n.published == nil {
		n.published, n.awaited = map[string]*Message{}, map[string][]delivery{}
	}
	m := request.message
	entry := n.published[m.Name]
	switch {
	case m.Kind == Publish && entry == nil:
		return n.publish(request)
	case m.Kind == Publish:
		entry = nil
	case m.Kind == Await && entry == nil:
		n.awaited[m.Name] = append(n.awaited[m.Name], request)
		return nil
	case m.Kind == Unpublish:
		delete(n.published, m.Name)
	}
	return []delivery{answerWith(request, entry)}
}

func (n *names) publish(request delivery) (answers []delivery) {
	entry := request.message
	n.published[entry.Name] = entry
	for _, waiting := range append(n.awaited[entry.Name], request) {
		answers = append(answers, answerWith(waiting, entry))
	}
	delete(n.awaited, entry.Name)
	return answers
}

func answerWith(request delivery, entry *Message) delivery {
	answer := &Message{Kind: Answer, ID: request.message.ID}
	if entry != nil {
		answer.OK, answer.Port, answer.Rank = true, entry.Port, entry.Rank
	}
	return delivery{request.node, answer}
}
