package modules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// Hosts is what the user has said about registries. Its keys are hosts in lower case.
type Hosts struct {
	Tokens map[string]string
	// Services stand in for a host's own /.well-known/terraform.json.
	Services map[string]map[string]string
}

// Token lets a host's token serve all its ports, since a shell cannot name a variable for one.
func (h Hosts) Token(host string) string {
	name, _, _ := strings.Cut(host, ":")
	return cmp.Or(h.Tokens[host], h.Tokens[name])
}

const service = "modules.v1"

// registries speaks the module registry protocol, and asks each thing once.
type registries struct {
	web     *web
	hosts   Hosts
	bases   map[string]*url.URL
	answers map[string]answer
}

// A release is one version of a module, and where its package is.
type release struct {
	version string
	source  source
	// token is set if the registry wants it sent along for the package.
	token string
}

func newRegistries(web *web, hosts Hosts) *registries {
	return &registries{web, hosts, map[string]*url.URL{}, map[string]answer{}}
}

// resolve finds the newest release that will do.
func (r *registries) resolve(wanted request) (release, error) {
	host, name := wanted.source.registry, wanted.source.location
	base, err := r.base(host)
	if err != nil {
		return release{}, err
	}
	listed, err := r.ask(host, base.JoinPath(name, "versions"))
	if statusOf(err) == http.StatusNotFound {
		return release{}, fmt.Errorf("%s has no module %s%s", host, name, r.privateHint(host))
	}
	if err != nil {
		return release{}, err
	}
	newest, err := newestOf(listed, wanted)
	if err != nil {
		return release{}, err
	}
	download, err := r.ask(host, base.JoinPath(name, newest.Original(), "download"))
	if err != nil {
		return release{}, err
	}
	found, err := r.locate(host, download)
	found.version, found.source.subdir = newest.String(), path.Join(found.source.subdir, wanted.source.subdir)
	return found, err
}

func newestOf(listed answer, wanted request) (*version.Version, error) {
	var list struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	if err := json.Unmarshal(listed.body, &list); err != nil || len(list.Modules) == 0 {
		return nil, fmt.Errorf("%s is not a list of a module's versions", listed.url)
	}
	var versions []*version.Version
	for _, each := range list.Modules[0].Versions {
		if parsed, err := version.NewVersion(each.Version); err == nil {
			versions = append(versions, parsed)
		}
	}
	slices.SortFunc(versions, func(a, b *version.Version) int { return b.Compare(a) })
	for _, each := range versions {
		if wanted.constraints.Check(each) && (each.Prerelease() == "" || names(wanted.constraints, each)) {
			return each, nil
		}
	}
	return nil, fmt.Errorf("%s has no version that meets %q. Its newest are %v",
		wanted.source.location, cmp.Or(wanted.constraints.String(), ">= 0"), versions[:min(5, len(versions))])
}

// names tells whether one of the constraints is exactly this version.
func names(constraints version.Constraints, exact *version.Version) bool {
	return slices.ContainsFunc(constraints, func(each *version.Constraint) bool {
		named, err := version.NewVersion(strings.Trim(each.String(), "= "))
		return err == nil && named.Equal(exact)
	})
}

func (r *registries) locate(host string, download answer) (found release, err error) {
	var body struct {
		Location       string
		UseCredentials *bool `json:"use_registry_credentials"`
	}
	// A registry that answers with the header may send any body, or none.
	json.Unmarshal(download.body, &body)
	link := cmp.Or(body.Location, download.header.Get("X-Terraform-Get"))
	if link == "" {
		return found, fmt.Errorf("%s does not say where the module is", download.url)
	}
	if body.UseCredentials == nil {
		found.source, err = linkedSource(download.url, link)
		return found, err
	}
	archive, err := download.url.Parse(link)
	if err != nil || (archive.Scheme != "http" && archive.Scheme != "https") {
		return found, fmt.Errorf("%s gives %q, which is no HTTP URL", download.url, link)
	}
	found.source = source{location: archive.String(), bare: true}
	if *body.UseCredentials {
		found.token = r.hosts.Token(host)
	}
	return found, nil
}

func (r *registries) base(host string) (*url.URL, error) {
	if base, ok := r.bases[host]; ok {
		return base, nil
	}
	directory := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	services, given := r.hosts.Services[host]
	link := services[service]
	if !given {
		directory.Scheme = r.scheme(*directory)
		found, err := r.ask(host, directory)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the registry %s: %w", host, err)
		}
		var offered map[string]any
		json.Unmarshal(found.body, &offered)
		link, _ = offered[service].(string)
		directory = found.url
	}
	base, err := directory.Parse(link)
	if link == "" || err != nil {
		return nil, fmt.Errorf("%s is no module registry: it offers no %s", host, service)
	}
	if !given && directory.Scheme == "https" && base.Scheme != "https" {
		return nil, fmt.Errorf("%s keeps its modules at %s, which is not HTTPS", host, base)
	}
	r.bases[host] = base
	return base, nil
}

// scheme is HTTPS, but for a registry on this machine that answers without it.
func (r *registries) scheme(directory url.URL) string {
	if net.ParseIP(directory.Hostname()).IsLoopback() {
		directory.Scheme = "http"
		_, err := r.web.get(&directory, "", io.Discard, largestDocument)
		if err == nil || statusOf(err) > http.StatusBadRequest {
			return "http"
		}
	}
	return "https"
}

func (r *registries) ask(host string, location *url.URL) (answer, error) {
	if earlier, ok := r.answers[location.String()]; ok {
		return earlier, nil
	}
	got, err := r.web.document(location, r.hosts.Token(host))
	switch status := statusOf(err); {
	case err == nil:
		r.answers[location.String()] = got
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("%w. Put a token that it accepts in %s", err, tokenVariable(host))
	}
	return got, err
}

// privateHint is for registries that hide from strangers what they have.
func (r *registries) privateHint(host string) string {
	if r.hosts.Token(host) != "" {
		return ""
	}
	return ". If it is private, put a token in " + tokenVariable(host)
}

func tokenVariable(host string) string {
	name, _, _ := strings.Cut(host, ":")
	return "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(name)
}
