package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	// The CLI config file is in HCL's first version, which accepts things that the second does not.
	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"resmon.invalid/hcl/internal/modules"
)

// settings are what tofu's CLI config files and the environment say about installing.
type settings struct {
	hosts modules.Hosts
	// methods is nil if no file has a provider_installation block.
	methods  []method
	warnings []string
}

func readSettings() (settings, error) {
	read := settings{hosts: modules.Hosts{Tokens: map[string]string{}, Services: map[string]map[string]string{}}}
	for _, file := range settingsFiles() {
		if err := read.addFile(file); errors.Is(err, fs.ErrNotExist) {
			read.warn("the CLI config file %s does not exist", file)
		} else if err != nil {
			return read, fmt.Errorf("cannot read %s: %w", file, err)
		}
	}
	for _, variable := range os.Environ() {
		name, token, _ := strings.Cut(variable, "=")
		if host, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok && token != "" {
			read.hosts.Tokens[hostKey(strings.NewReplacer("__", "-", "_", ".").Replace(host))] = strings.TrimSpace(token)
		}
	}
	return read, nil
}

func hostKey(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

// settingsFiles are those that tofu reads. A later one wins.
func settingsFiles() []string {
	if named := cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG")); named != "" {
		return []string{named}
	}
	var files []string
	if main := firstPresent(under("HOME", ".tofurc"), under("HOME", ".terraformrc"), under("XDG_CONFIG_HOME", "opentofu/tofurc")); main != "" {
		files = append(files, main)
	}
	folder := firstPresent(under("HOME", ".terraform.d"), under("XDG_CONFIG_HOME", "opentofu"))
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tfrc") || strings.HasSuffix(entry.Name(), ".tfrc.json") {
			files = append(files, filepath.Join(folder, entry.Name()))
		}
	}
	return files
}

// under is a path below a variable's folder, and empty if that is not set.
func under(variable, rest string) string {
	if os.Getenv(variable) == "" {
		return ""
	}
	return filepath.Join(os.Getenv(variable), rest)
}

func firstPresent(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

func (s *settings) addFile(path string) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is not valid HCL")
		}
	}()
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := hcl1.ParseBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return withoutText(err)
	}
	var content struct {
		Credentials map[string]map[string]any `hcl:"credentials"`
		Hosts       map[string]struct {
			Services map[string]any `hcl:"services"`
		} `hcl:"host"`
	}
	if err := hcl1.DecodeObject(&content, file); err != nil {
		return withoutText(err)
	}
	for host, credentials := range content.Credentials {
		s.hosts.Tokens[hostKey(host)], _ = credentials["token"].(string)
	}
	for host, block := range content.Hosts {
		services := map[string]string{}
		for name, link := range block.Services {
			services[name], _ = link.(string)
		}
		s.hosts.Services[hostKey(host)] = services
	}
	top := file.Node.(*ast.ObjectList)
	if len(top.Filter("credentials_helper").Items) > 0 {
		s.warn("resmon does not run the credentials_helper in %s. Put a registry's token in TF_TOKEN_HOST", path)
	}
	return s.addMethods(top.Filter("provider_installation"), path)
}

// withoutText keeps the place of a mistake, and drops the parser's quotation, which may be a token.
func withoutText(err error) error {
	var line int
	if count, _ := fmt.Sscanf(err.Error(), "At %d:", &line); count == 1 {
		return fmt.Errorf("line %d is not valid", line)
	}
	return errors.New("it is not a valid CLI config file")
}

func (s *settings) addMethods(blocks *ast.ObjectList, path string) error {
	for _, block := range blocks.Items {
		items := []*ast.ObjectItem{block}
		// In JSON, a block's name may be joined to that of the block inside it.
		if body, ok := block.Val.(*ast.ObjectType); ok && len(block.Keys) == 0 {
			items = body.List.Items
		}
		if s.methods == nil {
			s.methods = []method{}
		}
		for _, item := range items {
			if len(item.Keys) == 0 {
				return errors.New("provider_installation must be a block")
			}
			kind := fmt.Sprint(item.Keys[0].Token.Value())
			if kind == "dev_overrides" {
				s.warn("resmon does not use the dev_overrides in %s. Put such a folder on RESMON_PLUGIN_PATH", path)
				continue
			}
			read, err := readMethod(kind, item.Val)
			if err != nil {
				return fmt.Errorf("line %d: %w", item.Pos().Line, err)
			}
			if kind == "oci_mirror" {
				s.warn("resmon cannot fetch from the oci_mirror in %s. It can use what `tofu init` fetches from there", path)
			}
			s.methods = append(s.methods, read)
		}
	}
	return nil
}

func (s *settings) warn(format string, arguments ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, arguments...))
}
