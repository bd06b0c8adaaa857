package engine

// Explanation tells a user how a plan came about.
type Explanation struct {
	Reasons  []string
	Mistakes []string
}

// Explain says why the plan is as it is, and what in it looks unintended.
func Explain(allocation Allocation, requests []Request, plan Plan) Explanation { return Explanation{} }
