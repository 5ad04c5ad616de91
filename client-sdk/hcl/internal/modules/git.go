package modules

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ofAnotherRepository are set in a git hook, and would turn our commands on the user's repository.
var ofAnotherRepository = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE",
}

// A checkout is what a git source asks for.
type checkout struct {
	remote, ref string
	// depth is 0 for the whole history.
	depth int
	key   []byte
}

func parseCheckout(location url.URL) (wanted checkout, err error) {
	if !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, location.Scheme) || location.Opaque != "" {
		return wanted, errors.New("a repository's URL starts with https://, http://, ssh://, git:// or file://")
	}
	query, err := url.ParseQuery(location.RawQuery)
	if err != nil {
		return wanted, err
	}
	wanted.ref = query.Get("ref")
	for _, word := range []string{wanted.ref, location.Host, location.User.Username()} {
		if strings.HasPrefix(word, "-") {
			return wanted, fmt.Errorf("%q cannot be a ref, host or user, since it starts with a dash", word)
		}
	}
	if strings.ContainsAny(wanted.ref, ":*") {
		return wanted, fmt.Errorf("%q is not a branch, tag or commit", wanted.ref)
	}
	if text := query.Get("depth"); text != "" {
		if wanted.depth, err = strconv.Atoi(text); err != nil || wanted.depth < 0 {
			return wanted, fmt.Errorf("the depth must be a whole number, not %q", text)
		}
	}
	// In a query, a plus sign reads as a space.
	if wanted.key, err = base64.StdEncoding.DecodeString(strings.ReplaceAll(query.Get("sshkey"), " ", "+")); err != nil {
		return wanted, errors.New("the sshkey must be a private key in base64")
	}
	for _, ours := range []string{"ref", "depth", "sshkey"} {
		query.Del(ours)
	}
	location.RawQuery = query.Encode()
	wanted.remote = location.String()
	return wanted, nil
}

// clone runs the user's git, so that their credentials and URL rewrites apply.
func clone(ctx context.Context, location *url.URL, folder string) error {
	wanted, err := parseCheckout(*location)
	if err != nil {
		return err
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return err
	}
	environment, err := gitEnvironment(wanted.key, folder+".key")
	if err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	for _, arguments := range wanted.commands() {
		command := exec.CommandContext(ctx, "git", arguments...)
		command.Dir, command.Env = folder, environment
		// Git's own children may hold its output open after it is stopped.
		command.WaitDelay = time.Second
		output, err := command.CombinedOutput()
		switch {
		case errors.Is(err, exec.ErrNotFound):
			return errors.New("git is needed to fetch it, and is not on PATH")
		case err == nil || errors.Is(err, exec.ErrWaitDelay):
		case arguments[0] == "checkout":
			return fmt.Errorf("cannot check out %q of %s\n%s", wanted.ref, wanted.remote, strings.TrimSpace(string(output)))
		default:
			return fmt.Errorf("git %s failed for %s\n%s", arguments[0], wanted.remote, strings.TrimSpace(string(output)))
		}
	}
	return nil
}

func (c checkout) commands() [][]string {
	var depth []string
	if c.depth > 0 {
		depth = []string{"--depth=" + strconv.Itoa(c.depth)}
	}
	var commands [][]string
	switch {
	case c.ref == "":
		commands = [][]string{slices.Concat([]string{"clone", "--quiet"}, depth, []string{"--", c.remote, "."})}
	case c.depth == 0:
		commands = [][]string{{"clone", "--quiet", "--", c.remote, "."}, {"checkout", "--quiet", c.ref, "--"}}
	default:
		// Unlike a shallow clone, a fetch also takes a commit.
		commands = [][]string{
			{"init", "--quiet"},
			{"remote", "add", "--", "origin", c.remote},
			{"fetch", "--quiet", depth[0], "--", "origin", c.ref},
			{"checkout", "--quiet", "FETCH_HEAD", "--"},
		}
	}
	return append(commands, slices.Concat([]string{"submodule", "--quiet", "update", "--init", "--recursive"}, depth))
}

func gitEnvironment(key []byte, keyFile string) ([]string, error) {
	// These come first, so that the user's own win.
	environment := []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprint("GIT_HTTP_LOW_SPEED_TIME=", patience.Seconds())}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(ofAnotherRepository, name) {
			environment = append(environment, variable)
		}
	}
	if len(key) == 0 {
		return environment, nil
	}
	ssh := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")
	// A shell reads this command, so the path reaches it as a variable.
	environment = append(environment, "RESMON_SSH_KEY="+keyFile, "GIT_SSH_COMMAND="+ssh+` -i "$RESMON_SSH_KEY"`)
	return environment, os.WriteFile(keyFile, key, 0o600)
}
