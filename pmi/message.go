package pmi

// Kind tells which fields of a Message count.
type Kind uint8

// What nodes and the exchange tell each other. Every request has an ID, and gets one Answer with that ID.
const (
	Joined    Kind = iota // Rank is the node's first to start its Round-th MPI program, speaking Protocol
	Left                  // Rank exited in or after its Round-th MPI program; OK if it had finalized; see Wrapped
	Fence                 // request: the node's part of Ranks (none means all; see Jobs) has arrived at the fence Name, with Pairs and Data
	Fetch                 // request: the Data that Rank of the job Name (or this job) has committed; the exchange passes it to Rank's node
	Publish               // request: Name stands for Port, says Rank
	Unpublish             // request: forget Name
	Lookup                // request: the Port of Name, and the Rank and job's Name that published it
	Answer                // OK, with Pairs, Data or Port; for a Fence, Round is a number that no other fence has
	Await                 // request: as Lookup, but answered only once Name is published
	Get                   // request: the pair whose key is Name, or all Pairs if Name is empty
	Company               // request: OK once a rank has joined, and not OK if one exits before that
	Start                 // request: Rank spawns Programs, with Pairs preloaded; the Answer has the new job's Name
	Describe              // request: the Layout of the job Name, with its programs' sizes in Ranks
)

// Protocol is a family of MPI libraries that can form a job together.
type Protocol uint8

// The families. PMI-1 and PMI-2 share one store and barrier.
const (
	PMI Protocol = 1 << iota
	PMIx
)

func (p Protocol) String() string {
	if p == PMIx {
		return "PMIx"
	}
	return "PMI-1 or PMI-2"
}

// Pair is an entry of the key-value store.
type Pair struct{ Key, Value string }

// Message goes between a node and the exchange. Nobody changes it once it is sent.
type Message struct {
	Kind       Kind
	ID         uint64
	OK         bool
	Rank       int
	Round      int
	Protocol   Protocol
	Ranks      []int
	Pairs      []Pair
	Data       []byte
	Name, Port string
	Jobs       []string // in a Fence with ranks of other jobs: whose each of Ranks is; one past its job's last stands for all
	Programs   []Program
	Layout     *Layout
	Singleton  int  // not 0 if the message is from or for a program that is a job of its own: its number on the node
	Wrapped    bool // in Left: the MPI program was not the task's own process, so its exit status is unknown
	Withheld   int  // in the Answer to a Fence that was too large to repeat: how many pairs a Get can find
}
