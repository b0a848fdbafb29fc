package api

import "time"

// VerbImages is ImagesRequest → []Image.
const VerbImages = "images"

// ImagesRequest lists the caller's cached images, after any change that it asks for.
type ImagesRequest struct {
	Pull   string   `json:"pull,omitempty"`   // a reference to look up afresh
	Remove string   `json:"remove,omitempty"` // a reference to forget
	Dir    string   `json:"dir,omitempty"`    // where a relative path starts
	Home   string   `json:"home,omitempty"`   // where one with ~/ starts
	Env    []string `json:"env,omitempty"`    // locates the caller's logins and proxy
}

// Image is what a reference stood for when it was last pulled.
type Image struct {
	Reference string    `json:"reference"`
	Digest    string    `json:"digest"`
	Layers    int       `json:"layers"`
	Tasks     int       `json:"tasks"`
	Pulled    time.Time `json:"pulled"`
}
