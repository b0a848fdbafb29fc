package api

// HomeChanges is what a task has written in its home, caught for review.
type HomeChanges struct {
	Count int `json:"count"`
}
