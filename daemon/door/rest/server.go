package rest

import "github.com/runeward/runeward/daemon/door/control"

type healthReport struct {
	Status string `json:"status"`
}

func health(*request, none) (healthReport, error) { return healthReport{Status: "ok"}, nil }

func whoami(r *request, _ none) (control.Identity, error) { return r.caller.Whoami(), nil }

type charterList struct {
	Profiles []control.CharterInfo `json:"profiles"`
}

func listCharters(r *request, _ none) (charterList, error) {
	profiles, err := r.caller.Charters(r.Context())
	return charterList{profiles}, err
}

func readiness(r *request, _ none) (control.Readiness, error) {
	return r.caller.Readiness(r.Context(), r.query("profile"))
}
