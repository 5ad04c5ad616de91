package resmon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// An Endpoint says where a daemon listens, and what it takes to be let in.
type Endpoint struct {
	// Address is unix:PATH, http://HOST:PORT or https://HOST:PORT.
	Address string
	// Token is sent over TCP only.
	Token string
	// TLSCA names a PEM file of the authorities to trust, in place of the system's.
	TLSCA string
}

func endpointFromEnv() (Endpoint, error) {
	e := Endpoint{Address: os.Getenv("RESMON_ADDR"), Token: os.Getenv("RESMON_TOKEN"), TLSCA: os.Getenv("RESMON_TLS_CA")}
	if e.Address == "" {
		home := os.Getenv("RESMON_HOME")
		if home == "" {
			user, err := os.UserHomeDir()
			if err != nil {
				return e, errors.New("cannot tell where the daemon's socket is: set RESMON_ADDR, RESMON_HOME or HOME")
			}
			home = filepath.Join(user, ".resmon")
		}
		e.Address = "unix:" + filepath.Join(home, "resmon.sock")
	}
	if file := os.Getenv("RESMON_TOKEN_FILE"); file != "" && e.Token == "" && !e.isUnix() {
		token, err := os.ReadFile(file)
		if err == nil {
			token, err = unicode.UTF8BOM.NewDecoder().Bytes(token)
		}
		if err != nil {
			return e, fmt.Errorf("cannot read RESMON_TOKEN_FILE: %w", err)
		}
		e.Token = string(token)
	}
	return e, nil
}

// Dial connects to the daemon that the environment names, for a client that speaks the protocol itself.
func Dial() (*grpc.ClientConn, error) {
	endpoint, err := endpointFromEnv()
	if err != nil {
		return nil, err
	}
	return endpoint.connect()
}

// String leaves out the token.
func (e Endpoint) String() string { return e.Address }

func (e Endpoint) isUnix() bool { return strings.HasPrefix(e.Address, "unix:") }

func (e Endpoint) connect() (*grpc.ClientConn, error) {
	// The daemon enforces the limits, and its refusals name them.
	unlimited := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	if path := strings.TrimPrefix(e.Address, "unix:"); e.isUnix() && path != "" {
		dial := func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
		return grpc.NewClient("passthrough:///localhost", unlimited, plaintext, grpc.WithContextDialer(dial))
	}

	address, err := url.Parse(e.Address)
	if err != nil || address.Hostname() == "" || strings.Trim(address.Path, "/") != "" ||
		address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a daemon's address: set RESMON_ADDR to `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`", e.Address)
	}
	token := bearer(strings.TrimSpace(e.Token))
	if strings.ContainsFunc(string(token), func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("the token must be one line of printable ASCII: check RESMON_TOKEN")
	}
	security, port := plaintext, "80"
	if address.Scheme == "https" {
		roots, err := e.authorities()
		if err != nil {
			return nil, err
		}
		security, port = grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})), "443"
	} else if host := address.Hostname(); token != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("the token would travel to %s unencrypted: beyond loopback, use `https://`", e.Address)
	}
	target := "passthrough:///" + net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
	// A run can be silent for as long as a database takes to start. Go's own dialer sends keepalives.
	dial := func(ctx context.Context, target string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", target)
	}
	return grpc.NewClient(target, unlimited, security, grpc.WithPerRPCCredentials(token), grpc.WithContextDialer(dial))
}

// authorities is nil for the system's.
func (e Endpoint) authorities() (*x509.CertPool, error) {
	if e.TLSCA == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(e.TLSCA)
	if err != nil {
		return nil, fmt.Errorf("cannot read RESMON_TLS_CA: %w", err)
	}
	roots := x509.NewCertPool()
	// A file that was joined from several may have a byte-order mark before each block.
	if !roots.AppendCertsFromPEM(bytes.ReplaceAll(pem, []byte("\ufeff"), nil)) {
		return nil, fmt.Errorf("%s (RESMON_TLS_CA) holds no PEM certificate", e.TLSCA)
	}
	return roots, nil
}

// A DaemonError says that the daemon could not be reached, refused the call, or went away.
type DaemonError struct {
	// Code is Aborted, for instance, if the stack is busy.
	Code    codes.Code
	Message string
}

func (e *DaemonError) Error() string { return e.Message }

func (e Endpoint) explain(err error) error {
	s := status.Convert(err)
	advice := "check that `resmon serve` is running there"
	switch {
	case s.Code() == codes.Unauthenticated:
		advice = "set RESMON_TOKEN or RESMON_TOKEN_FILE to its token"
	case s.Code() != codes.Unavailable:
		return &DaemonError{s.Code(), s.Message()}
	case strings.HasPrefix(e.Address, "https:"):
		advice += ", and that RESMON_TLS_CA names the authority of its certificate"
	}
	return &DaemonError{s.Code(), fmt.Sprintf("cannot use the daemon at %s (%s): %s", e.Address, s.Message(), advice)}
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because loopback needs none. connect refuses the rest.
func (bearer) RequireTransportSecurity() bool { return false }
