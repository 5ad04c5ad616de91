package modules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bgentry/go-netrc/netrc"
)

const (
	largestDocument = 64 << 20
	// patience is how long a server may stay silent.
	patience = time.Minute
	attempts = 3
)

type web struct {
	ctx    context.Context
	client *http.Client
}

// An answer is a successful response.
type answer struct {
	// url is where redirects led.
	url    *url.URL
	header http.Header
	body   []byte
}

// A refusal is any other response.
type refusal struct {
	url    *url.URL
	status int
}

func (r refusal) Error() string {
	return fmt.Sprintf("%s answered %d %s", r.url, r.status, http.StatusText(r.status))
}

func statusOf(err error) int {
	var refused refusal
	errors.As(err, &refused)
	return refused.status
}

func newWeb(ctx context.Context) *web {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatient{connection}, nil
	}
	return &web{ctx, &http.Client{Transport: transport, CheckRedirect: checkRedirect}}
}

type impatient struct{ net.Conn }

func (c impatient) Read(into []byte) (int, error) {
	c.SetReadDeadline(time.Now().Add(patience))
	return c.Conn.Read(into)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	switch {
	case len(earlier) >= 10:
		return errors.New("it redirects too often")
	case first.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from HTTPS to HTTP")
	case first.Host != next.URL.Host:
		next.Header.Del("Authorization")
	}
	// It would carry the first URL's query, which may be a credential.
	next.Header.Del("Referer")
	return nil
}

func (w *web) document(location *url.URL, token string) (got answer, err error) {
	err = w.retry(func() error {
		var body bytes.Buffer
		got, err = w.get(location, token, &body, largestDocument)
		got.body = body.Bytes()
		return err
	})
	return got, err
}

func (w *web) save(location *url.URL, token string, file *os.File) error {
	return w.retry(func() error {
		if err := file.Truncate(0); err != nil {
			return err
		}
		_, err := w.get(location, token, io.NewOffsetWriter(file, 0), usualLimits.bytes)
		return err
	})
}

func (w *web) retry(attempt func() error) error {
	for made := 1; ; made++ {
		err := attempt()
		if made == attempts || !mayPass(err) {
			return err
		}
		select {
		case <-time.After(time.Duration(made) * time.Second / 2):
		case <-w.ctx.Done():
			return err
		}
	}
}

// mayPass tells whether a failure could be gone in a moment.
func mayPass(err error) bool {
	status := statusOf(err)
	return status >= 500 || status == http.StatusTooManyRequests ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

func (w *web) get(location *url.URL, token string, into io.Writer, limit int64) (answer, error) {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("User-Agent", "resmon")
	// Otherwise a .tar.gz that is served as gzip-encoded would not match its checksum.
	request.Header.Set("Accept-Encoding", "identity")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if login := netrcLogin(location); login != nil && location.User == nil {
		request.SetBasicAuth(login.Login, login.Password)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return answer{}, refusal{location, response.StatusCode}
	}
	size, err := io.Copy(into, io.LimitReader(response.Body, limit+1))
	if err != nil {
		return answer{}, fmt.Errorf("cannot fetch %q: %w", location, err)
	}
	if size > limit {
		return answer{}, fmt.Errorf("%s is larger than %d MiB", location, limit>>20)
	}
	return answer{url: response.Request.URL, header: response.Header}, nil
}

// netrcLogin passes over a `default` entry, which would go to every server.
func netrcLogin(location *url.URL) *netrc.Machine {
	file, err := netrc.ParseFile(cmp.Or(os.Getenv("NETRC"), filepath.Join(os.Getenv("HOME"), ".netrc")))
	if err != nil {
		return nil
	}
	for _, name := range []string{location.Host, location.Hostname()} {
		if machine := file.FindMachine(name); machine != nil && !machine.IsDefault() {
			return machine
		}
	}
	return nil
}
