package control

import "context"

// Authenticator says who a bearer token stands for. Any error means nobody.
type Authenticator interface {
	Authenticate(ctx context.Context, token string) (Principal, error)
}

type callerKey struct{}

// WithCaller hands an authenticated caller to the handlers beneath a door's gate.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns what [WithCaller] has set, or nil.
func CallerOf(ctx context.Context) *Caller {
	caller, _ := ctx.Value(callerKey{}).(*Caller)
	return caller
}
