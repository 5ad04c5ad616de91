package config

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/funcs"
)

const (
	maxModuleDepth = 100
	// A few folders that each call the next twice would otherwise fill the memory.
	maxModules = 100_000
)

type Options struct {
	// Folder is the root module's.
	Folder string
	// Workspace is terraform.workspace, for module sources. It defaults to "default".
	Workspace string
	// Variables is called once, when the root's variables are known. It may be nil.
	Variables func(declared map[string]*Variable) (map[string]Given, hcl.Diagnostics)
	// Locate may be nil if all sources are local.
	Locate Locator
}

// A Locator finds a module whose source is not a local path. Folders are relative to the root's, or
// absolute. It is never called from two goroutines at once.
type Locator func(path address.Module, source, constraint, parentFolder string) (folder string, err error)

type loader struct {
	report
	options Options
	config  *Config
	// functions are for early evaluation.
	functions map[string]function.Function
	// root is the root's folder, absolute and with no links in it.
	root string
	// folders have each folder's blocks, and nil for one with errors.
	folders   map[string]*Module
	realPaths map[string]string
	// open are the real paths of the modules that are being loaded, from the root down.
	open    []string
	modules int
	// runaway stops the loading, since each further call could repeat the error many times over.
	runaway bool
}

// Load reads the whole configuration. If there are errors, only the Config's Files are of use.
func Load(options Options) (*Config, hcl.Diagnostics) {
	l := &loader{options: options, folders: map[string]*Module{}, realPaths: map[string]string{}}
	l.config = &Config{
		Root:         newModule("."),
		Files:        map[string]*hcl.File{},
		Requirements: map[string]*Requirement{},
		RootValues:   map[string]cty.Value{},
	}
	l.load()
	return l.config, l.sorted()
}

func (l *loader) load() {
	root, err := filepath.Abs(l.options.Folder)
	if err == nil {
		l.root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		l.fail(hcl.Range{}, "Cannot read the folder "+l.options.Folder, "%s.", cause(err))
		return
	}
	l.functions = funcs.Table(funcs.Options{Folder: l.root, Dry: true, MaxBytes: maxFileSize})
	module := l.readFolder(".", nil)
	if module == nil {
		return
	}
	l.config.Root, module.config = module, l.config
	if !l.takeVariables() {
		return
	}
	l.open = []string{l.root}
	scope := newEarlyScope(l, module, nil)
	l.complete(scope)
	scope.settleBackend()
	if l.diags.HasErrors() {
		return
	}
	l.config.gatherRequirements()
	l.checkRootOutputs(module)
	for each := range module.All() {
		l.checkProviders(each)
		l.checkImports(each)
	}
	l.checkMoves(module)
	l.checkRemoved(module)
}

// All yields the module and all that it calls: parents first, and otherwise by name.
func (m *Module) All() iter.Seq[*Module] {
	return func(yield func(*Module) bool) { m.visit(yield) }
}

func (m *Module) visit(yield func(*Module) bool) bool {
	if !yield(m) {
		return false
	}
	for _, name := range sortedKeys(m.Calls) {
		if child := m.Calls[name].Module; child != nil && !child.visit(yield) {
			return false
		}
	}
	return true
}

// Descendant follows the names in a relative path. It is nil if one of them is not called.
func (m *Module) Descendant(path address.Module) *Module {
	for _, step := range path {
		call := m.Calls[step.Name]
		if call == nil {
			return nil
		}
		m = call.Module
	}
	return m
}

// readFolder gives a module with its own Calls and Providers, or nil if the folder has errors. The
// call is nil for the root.
func (l *loader) readFolder(folder string, call *Call) *Module {
	shared, seen := l.folders[folder]
	if !seen {
		shared = l.decodeFolder(folder, call)
		l.folders[folder] = shared
	}
	if shared == nil {
		return nil
	}
	module := *shared
	module.Providers = maps.Clone(shared.Providers)
	module.Calls = make(map[string]*Call, len(shared.Calls))
	for name, each := range shared.Calls {
		module.Calls[name] = new(*each)
	}
	return &module
}

func (l *loader) decodeFolder(folder string, call *Call) *Module {
	at, shown := hcl.Range{}, l.root
	if call != nil {
		at, shown = call.source.Range(), folder
	}
	files, err := listFiles(l.onDisk(folder), folder)
	if err != nil {
		l.fail(at, "Cannot read the folder "+shown, "%s.", cause(err))
		return nil
	}
	// To take an empty folder, such as a git submodule that was never fetched, for an empty module
	// would delete all that it had. A package is sometimes called only for its other files.
	if len(files) == 0 && (call == nil || IsLocal(call.Source)) {
		l.fail(at, "No configuration files", "The folder %s has no .tf, .tofu or .tf.json file. If it is meant to declare nothing, add an empty main.tf.", shown)
		return nil
	}
	parseFiles(files)
	sound := true
	for _, each := range files {
		if each.parsed != nil {
			l.config.Files[each.name] = each.parsed
		}
		sound = l.add(each.diags) && sound
	}
	if !sound {
		return nil
	}
	module, diags := decodeModule(folder, files)
	if !l.add(diags) {
		return nil
	}
	return module
}

// complete does what depends on how a module is called, and loads the modules that it calls.
func (l *loader) complete(scope *earlyScope) {
	parent := scope.module
	scope.settleGuards()
	for _, name := range sortedKeys(parent.Calls) {
		if l.runaway {
			return
		}
		call, path := parent.Calls[name], parent.Path.Child(name, nil)
		folder, ok := l.locate(scope, call, path)
		if !ok {
			continue
		}
		real := l.realPath(folder)
		if l.runaway = !l.mayEnter(call, path, real); l.runaway {
			return
		}
		child := l.readFolder(folder, call)
		if child == nil {
			continue
		}
		child.Path, child.Parent, child.Call, child.config = path, parent, call, l.config
		child.Backend = nil
		child.dropStandIns()
		call.Module = child
		l.checkArguments(call)
		l.open = append(l.open, real)
		l.complete(newEarlyScope(l, child, scope))
		l.open = l.open[:len(l.open)-1]
	}
}

func (l *loader) mayEnter(call *Call, path address.Module, real string) bool {
	l.modules++
	switch at := call.source.Range(); {
	case slices.Contains(l.open, real):
		l.fail(at, "Module calls itself", "%s leads back to a folder that calls it, so the calls would never end. Neither count nor for_each can stop that.", path)
	case len(path) > maxModuleDepth:
		l.fail(at, "Modules are nested too deeply", "They may be %d deep. Look for a module that calls itself.", maxModuleDepth)
	case l.modules > maxModules:
		l.fail(at, "Too many module calls", "There may be %d in all. Use count or for_each to repeat a module.", maxModules)
	default:
		return true
	}
	return false
}

// IsLocal reports whether a module's source is a path from its caller.
func IsLocal(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// locate fills in the call's Source and Version, and finds its folder.
func (l *loader) locate(scope *earlyScope, call *Call, at address.Module) (folder string, ok bool) {
	if call.Source, ok = scope.text(call.source, "source"); !ok {
		return "", false
	}
	if call.version != nil {
		if call.Version, ok = scope.text(call.version, "version"); !ok || call.Version != "" && !l.checkConstraint(call.Version, call.version.Range()) {
			return "", false
		}
	}
	switch local := IsLocal(call.Source); {
	case call.Source == "":
		l.fail(call.source.Range(), "Invalid module source", "It is empty. Give a path that starts with ./ or ../, a registry address or a URL.")
	case local && call.Version != "":
		l.fail(call.version.Range(), "A local module has no version", "Only a module from a registry has versions. Remove the argument.")
	case local:
		// As in tofu, path.module is where a link leads.
		real := l.realPath(path.Join(scope.module.Folder, strings.ReplaceAll(call.Source, `\`, "/")))
		relative, _ := filepath.Rel(l.root, real)
		return filepath.ToSlash(cmp.Or(relative, real)), true
	case l.options.Locate == nil:
		l.fail(call.source.Range(), "Cannot load "+at.String(), "It is not installed. Run `resmon install`.")
	default:
		folder, err := l.options.Locate(at, call.Source, call.Version, scope.module.Folder)
		if err == nil {
			return path.Clean(filepath.ToSlash(folder)), true
		}
		l.fail(call.source.Range(), "Cannot load "+at.String(), "%s.", strings.TrimSuffix(err.Error(), "."))
	}
	return "", false
}

func (l *loader) onDisk(folder string) string {
	if filepath.IsAbs(folder) {
		return folder
	}
	return filepath.Join(l.root, folder)
}

// realPath leaves a folder that is not there for listFiles to report.
func (l *loader) realPath(folder string) string {
	if l.realPaths[folder] == "" {
		real, _ := filepath.EvalSymlinks(l.onDisk(folder))
		l.realPaths[folder] = cmp.Or(real, l.onDisk(folder))
	}
	return l.realPaths[folder]
}
