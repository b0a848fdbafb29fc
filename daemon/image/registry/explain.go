package registry

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/runeward/runeward/client/api"
)

var errPlainHTTP = errors.New("plain HTTP is for loopback only")

// Explain gives the failure of a call about ref a cause and a fix. It returns nil for nil.
func Explain(ref name.Reference, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	server := ref.Context().RegistryStr()
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		switch answer.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return api.Errorf(api.KindEnvironment, "%s refuses access to %s: your login is missing or wrong, or the repository does not exist", server, ref).
				WithFix("check the name, then run `docker login %s` or `podman login %[1]s`", server)
		case http.StatusNotFound:
			return api.Errorf(api.KindNotFound, "%s was not found in its registry", ref).WithFix("check its name, and its tag or digest")
		case http.StatusTooManyRequests:
			return api.Errorf(api.KindEnvironment, "%s says that you have made too many requests", server).WithFix("try later, or log in for a higher limit")
		}
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return api.Errorf(api.KindEnvironment, "the certificate of %s is not valid: %v", server, unverified.Err).
			WithFix("if it comes from your company's authority, name that in SSL_CERT_FILE")
	}
	// The library has no types for these two, and quotes the whole answer in the first, with any other token in it.
	switch text := err.Error(); {
	case strings.Contains(text, "no token in bearer response"):
		return api.Errorf(api.KindEnvironment, "the token service of %s answered without a token", server).
			WithFix("run `docker login %s` or `podman login %[1]s`, or ask its administrator", server)
	case strings.Contains(text, "invalid realm in www-authenticate"):
		return api.Errorf(api.KindEnvironment, "%s names a token service that cannot be used: %.400v", server, err).
			WithFix("its administrator must serve tokens at the registry's own address and port, or by HTTPS under a host name")
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return api.Errorf(api.KindEnvironment, "cannot reach %s: %v", server, failure).WithFix("check the name, your network and HTTPS_PROXY")
	}
	return api.Errorf(api.KindEnvironment, "%s: %.400v", ref, err)
}
