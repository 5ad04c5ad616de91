package modules

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// mostForwards bounds the pages that only name another source.
const mostForwards = 5

var archiveEndings = []string{".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.tbz2", ".tbz2", ".tar.xz", ".txz"}

// kind is how a source that is no registry address is fetched.
func (s source) kind() string {
	scheme, _, _ := strings.Cut(s.location, ":")
	return strings.ToLower(cmp.Or(s.method, scheme))
}

func (s source) supported() error {
	kind := s.kind()
	if slices.Contains([]string{"git", "http", "https", "file"}, kind) {
		return nil
	}
	names := map[string]string{"hg": "Mercurial", "s3": "S3", "gcs": "Google Cloud Storage", "oci": "an OCI registry"}
	if name, known := names[kind]; known {
		return fmt.Errorf("resmon cannot fetch a module from %s (%s). Run `tofu get`, and resmon will use what that fetches", name, kind)
	}
	return fmt.Errorf("resmon cannot fetch a module by %q. It knows folders, registries, git:: and archives over HTTP", kind)
}

// fetch makes the folder. It gives the module's place in there, if the server names one.
func (w *web) fetch(from source, token, folder string) (subdir string, err error) {
	for range mostForwards {
		if err := from.supported(); err != nil {
			return "", err
		}
		location, err := url.Parse(from.location)
		if err != nil {
			return "", err
		}
		switch {
		case from.kind() == "git":
			return subdir, clone(w.ctx, location, folder)
		case location.Scheme == "file":
			return subdir, fromDisk(location, folder)
		case from.bare || isArchive(location):
			return subdir, w.download(location, token, folder)
		}
		if from, err = w.forward(location); err != nil {
			return "", err
		}
		subdir = path.Join(from.subdir, subdir)
		from.subdir = ""
	}
	return "", fmt.Errorf("its server forwards to another source more than %d times", mostForwards)
}

func isArchive(location *url.URL) bool {
	if format := location.Query().Get("archive"); format != "" {
		return format != "false"
	}
	return slices.ContainsFunc(archiveEndings, func(ending string) bool { return strings.HasSuffix(location.Path, ending) })
}

// fromDisk links to a folder, as tofu does, so that edits there take effect.
func fromDisk(location *url.URL, folder string) error {
	file, err := os.Open(location.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return os.Symlink(location.Path, folder)
	}
	if err := verify(file, location.Query().Get("checksum")); err != nil {
		return err
	}
	return unpack(file, folder, usualLimits)
}

func (w *web) download(location *url.URL, token, folder string) error {
	checksum := location.Query().Get("checksum")
	// The rest stays as it is written, since it may be signed.
	parameters := slices.DeleteFunc(strings.Split(location.RawQuery, "&"), func(parameter string) bool {
		return strings.HasPrefix(parameter, "archive=") || strings.HasPrefix(parameter, "checksum=")
	})
	location.RawQuery = strings.Join(parameters, "&")
	file, err := os.Create(folder + ".archive")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := w.save(location, token, file); err != nil {
		return err
	}
	if err := verify(file, checksum); err != nil {
		return err
	}
	return unpack(file, folder, usualLimits)
}

// verify takes KIND:HEX, or a bare HEX whose length tells its kind.
func verify(file *os.File, checksum string) error {
	if checksum == "" {
		return nil
	}
	expected := checksum[strings.LastIndex(checksum, ":")+1:]
	digests := []hash.Hash{md5.New(), sha1.New(), sha256.New(), sha512.New()}
	at := slices.IndexFunc(digests, func(digest hash.Hash) bool { return 2*digest.Size() == len(expected) })
	if at < 0 || strings.HasPrefix(checksum, "file:") {
		return fmt.Errorf("%q is not a checksum: write sha256:HEX", checksum)
	}
	if _, err := io.Copy(digests[at], fromStart(file)); err != nil {
		return err
	}
	if actual := hex.EncodeToString(digests[at].Sum(nil)); !strings.EqualFold(actual, expected) {
		return fmt.Errorf("the archive's checksum is %s, not %s", actual, expected)
	}
	return nil
}

// forward asks a page that is no archive where the module is.
func (w *web) forward(page *url.URL) (source, error) {
	page.RawQuery = strings.TrimPrefix(page.RawQuery+"&terraform-get=1", "&")
	answer, err := w.document(page, "")
	if err != nil {
		return source{}, err
	}
	link := cmp.Or(answer.header.Get("X-Terraform-Get"), metaLink(answer.body))
	if link == "" {
		return source{}, errors.New("the URL is no archive, and its page names no source. For an archive add ?archive=zip, and for a repository start with git::")
	}
	return linkedSource(answer.url, link)
}

// metaLink reads <meta name="terraform-get" content="...">.
func metaLink(page []byte) string {
	decoder := xml.NewDecoder(strings.NewReader(string(page)))
	decoder.Strict = false
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return ""
		}
		if tag, ok := token.(xml.StartElement); ok && strings.EqualFold(tag.Name.Local, "meta") {
			attributes := map[string]string{}
			for _, attribute := range tag.Attr {
				attributes[strings.ToLower(attribute.Name.Local)] = attribute.Value
			}
			if attributes["name"] == "terraform-get" {
				return attributes["content"]
			}
		}
	}
}

// linkedSource reads a source that a server gave. A path there is on that server.
func linkedSource(base *url.URL, link string) (source, error) {
	if strings.HasPrefix(link, "/") || strings.HasPrefix(link, "./") || strings.HasPrefix(link, "../") {
		resolved, err := base.Parse(link)
		if err != nil {
			return source{}, err
		}
		link = resolved.String()
	}
	linked, err := parseSource(link)
	if err == nil && linked.registry != "" {
		err = fmt.Errorf("the server answered with another registry address, %s", link)
	}
	return linked, err
}
