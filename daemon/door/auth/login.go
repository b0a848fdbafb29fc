package auth

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// HandleLogin runs the device flow for the client, which it tells what the user must do.
func HandleLogin(client *wire.Conn, request api.LoginRequest) (api.Credential, error) {
	if err := CheckURL(request.Issuer); err != nil {
		return api.Credential{}, err
	}
	token, err := deviceFlow(oidc.ClientContext(context.Background(), issuerClient()), request, func(text string) { _ = client.Send(api.EventNotice, text) })
	if err != nil {
		return api.Credential{}, api.Errorf(api.KindEnvironment, "the login at %s failed: %.400v", request.Issuer, err).
			WithFix("check --issuer and --client-id, and that the client may use the device flow; then try again")
	}
	saved := api.Credential{Token: token.AccessToken, Issuer: request.Issuer, ClientID: request.ClientID, Audience: request.Audience}
	// A door can verify only a JWT that names its audience. Unless one was asked for, that is the client.
	if idToken, _ := token.Extra("id_token").(string); idToken != "" && (cmp.Or(request.Audience, request.ClientID) == request.ClientID || strings.Count(saved.Token, ".") != 2) {
		saved.Token = idToken
	}
	saved.ExpiresAt = cmp.Or(api.ClaimsOf(saved.Token).Expiry(), token.Expiry.UTC())
	return saved, nil
}

func deviceFlow(ctx context.Context, request api.LoginRequest, tell func(string)) (*oauth2.Token, error) {
	provider, err := oidc.NewProvider(ctx, request.Issuer)
	if err != nil {
		return nil, err
	}
	config := oauth2.Config{ClientID: request.ClientID, Endpoint: provider.Endpoint(), Scopes: strings.Fields(request.Scope)}
	config.Endpoint.AuthStyle = oauth2.AuthStyleInParams // a public client has no secret
	var options []oauth2.AuthCodeOption
	if request.Audience != "" {
		options = append(options, oauth2.SetAuthURLParam("audience", request.Audience))
	}
	device, err := config.DeviceAuth(ctx, options...)
	if err != nil {
		return nil, err
	}
	tell(fmt.Sprintf("open %s and enter the code %s", cmp.Or(device.VerificationURIComplete, device.VerificationURI), device.UserCode))
	return config.DeviceAccessToken(ctx, device)
}
