package modules

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"resmon.invalid/hcl/internal/address"
)

// A source is where a module comes from, in the normal form that the manifest records.
type source struct {
	// registry is the host of a registry address, whose location is NAMESPACE/NAME/SYSTEM. Any other
	// location is a URL.
	registry string
	// method is what stands before "::", if anything.
	method   string
	location string
	subdir   string
	// bare is set for an archive that a registry serves, whatever its URL looks like.
	bare bool
}

var (
	methodPattern   = regexp.MustCompile(`^([A-Za-z0-9]+)::(.+)$`)
	scpPattern      = regexp.MustCompile(`^(\w[\w.-]*)@([^:/]+):/?(.+)$`)
	registryPattern = regexp.MustCompile(`^(?:([^/@?#\s]*\.[^/@?#\s]*)/)?((?:[0-9A-Za-z](?:[\w-]{0,62}[0-9A-Za-z])?/){2}[0-9a-z]{1,64})$`)
)

func parseSource(text string) (source, error) {
	rest, subdir := splitSubdir(text)
	parsed, ok := registrySource(rest)
	if !ok {
		var err error
		if parsed, err = remoteSource(rest); err != nil {
			return source{}, fmt.Errorf("%q is not a module source: %w", redact(text), err)
		}
	}
	parsed.subdir = path.Join(parsed.subdir, strings.TrimLeft(subdir, "/"))
	if parsed.subdir == ".." || strings.HasPrefix(parsed.subdir, "../") {
		return source{}, fmt.Errorf("the folder after // in %q is outside the package", redact(text))
	}
	return parsed, nil
}

// splitSubdir takes out the part between a "//" that is not a scheme's and the query.
func splitSubdir(text string) (rest, subdir string) {
	front, query, hasQuery := strings.Cut(text, "?")
	start := 0
	if at := strings.Index(front, "://"); at >= 0 {
		start = at + len("://")
	}
	middle, subdir, _ := strings.Cut(front[start:], "//")
	rest = front[:start] + middle
	if hasQuery {
		rest += "?" + query
	}
	return rest, subdir
}

func registrySource(text string) (source, bool) {
	match := registryPattern.FindStringSubmatch(text)
	if match == nil {
		return source{}, false
	}
	host := strings.TrimSuffix(strings.ToLower(match[1]), ":443")
	if host == "" {
		host = address.DefaultHost
	}
	return source{registry: host, location: match[2]}, host != "github.com" && host != "bitbucket.org"
}

func remoteSource(text string) (source, error) {
	method := ""
	if match := methodPattern.FindStringSubmatch(text); match != nil {
		method, text = match[1], match[2]
	}
	if parsed, err := url.Parse(text); err == nil && parsed.Scheme != "" {
		return source{method: method, location: text}, nil
	}
	expanded, err := expandShorthand(text)
	if method != "" {
		expanded.method = method
	}
	return expanded, err
}

// expandShorthand makes a URL of what has no scheme.
func expandShorthand(text string) (source, error) {
	front, query, _ := strings.Cut(text, "?")
	parts := strings.Split(front, "/")
	scp := scpPattern.FindStringSubmatch(front)
	var found source
	switch {
	case parts[0] == "github.com" && len(parts) >= 3:
		found = source{method: "git", location: repository(parts[:3]), subdir: path.Join(parts[3:]...)}
	case parts[0] == "bitbucket.org" && len(parts) >= 3:
		found = source{method: "git", location: repository(parts)}
	case scp != nil:
		values, err := url.ParseQuery(query)
		if err != nil {
			return source{}, err
		}
		query = values.Encode()
		ssh := url.URL{Scheme: "ssh", User: url.User(scp[1]), Host: scp[2], Path: scp[3]}
		found = source{method: "git", location: ssh.String()}
	case strings.HasSuffix(parts[0], "googleapis.com") && len(parts) >= 5:
		found = source{method: "gcs", location: "https://www.googleapis.com/storage/" + strings.Join(parts[2:], "/")}
	case strings.HasSuffix(parts[0], ".amazonaws.com") && len(parts) >= 2:
		found = source{method: "s3", location: "https://" + pathStyle(parts[0]) + "/" + strings.Join(parts[1:], "/")}
	case filepath.IsAbs(front):
		found = source{location: "file://" + front}
	default:
		return source{}, errors.New("start a folder with ./ or ../, or write NAMESPACE/NAME/SYSTEM or a URL")
	}
	if query != "" {
		found.location += "?" + query
	}
	return found, nil
}

func repository(parts []string) string {
	return "https://" + strings.TrimSuffix(strings.Join(parts, "/"), ".git") + ".git"
}

// pathStyle moves the bucket from the start of an S3 host to its end.
func pathStyle(host string) string {
	if strings.Count(host, ".") < 3 {
		return host
	}
	bucket, rest, _ := strings.Cut(host, ".")
	return rest + "/" + bucket
}

func (s source) String() string {
	text, query, hasQuery := strings.Cut(s.location, "?")
	if s.registry != "" {
		text = s.registry + "/" + text
	}
	if s.method != "" {
		text = s.method + "::" + text
	}
	if s.subdir != "" {
		text += "//" + s.subdir
	}
	if hasQuery {
		text += "?" + query
	}
	return text
}

// same takes the two public registries as one.
func (s source) same(other source) bool {
	for _, each := range []*source{&s, &other} {
		if each.registry == address.TerraformHost {
			each.registry = address.DefaultHost
		}
	}
	return s == other
}

var (
	userPattern      = regexp.MustCompile(`(https?://|://[^/@\s:]*:)[^/@\s]+@`)
	parameterPattern = regexp.MustCompile(`([?&])([\w.-]+)=[^&\s"]*`)
)

// redact hides the passwords, keys and signatures that the URLs in a text may carry.
func redact(text string) string {
	text = userPattern.ReplaceAllString(text, "${1}***@")
	return parameterPattern.ReplaceAllStringFunc(text, func(parameter string) string {
		name, _, _ := strings.Cut(parameter, "=")
		switch name[1:] {
		case "ref", "depth", "archive", "checksum":
			return parameter
		}
		return name + "=***"
	})
}

// printable keeps what a server sent from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
