package pmi

// names is what the ranks of a family have published for each other, as with MPI_Publish_name.
type names struct {
	published map[string]delivery
	awaited   map[string][]delivery
}

// serve returns the answers that a request brings about, to its own node or to those that waited.
func (n *names) serve(request delivery) []delivery {
	if n.published == nil {
		n.published, n.awaited = map[string]delivery{}, map[string][]delivery{}
	}
	m := request.message
	entry, exists := n.published[m.Name]
	switch {
	case m.Kind == Publish && !exists:
		return n.publish(request)
	case m.Kind == Publish:
		entry = delivery{}
	case m.Kind == Await && !exists:
		n.awaited[m.Name] = append(n.awaited[m.Name], request)
		return nil
	case m.Kind == Unpublish:
		delete(n.published, m.Name)
	}
	return []delivery{answerWith(request, entry)}
}

func (n *names) publish(request delivery) (answers []delivery) {
	name := request.message.Name
	n.published[name] = request
	for _, waiting := range append(n.awaited[name], request) {
		answers = append(answers, answerWith(waiting, request))
	}
	delete(n.awaited, name)
	return answers
}

func answerWith(request, entry delivery) delivery {
	answer := &Message{Kind: Answer, ID: request.message.ID}
	if entry.message != nil {
		answer.OK, answer.Port, answer.Name, answer.Rank = true, entry.message.Port, entry.exchange.job.Name, entry.message.Rank
	}
	return delivery{request.endpoint, answer}
}
