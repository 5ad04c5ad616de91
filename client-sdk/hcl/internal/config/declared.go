package config

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
)

// A place is somewhere in a module that expressions stand, with what they may refer to from there.
// References are checked here, and not as they are evaluated, so that a mistake shows also in a block
// with no instances, and before anything has changed.
type place struct {
	*decoder
	count, each, self bool
	// within is the check block around it, if any.
	within *Check
}

// fixedObjects are the names that need no declaration, with their attributes.
var fixedObjects = map[string][]string{
	"count":     {"index"},
	"each":      {"key", "value"},
	"path":      {"module", "root", "cwd"},
	"terraform": {"workspace", "applying"},
	"tofu":      {"workspace", "applying"},
}

// namesResource reports whether a reference is to a resource, data or ephemeral block.
func namesResource(reference hcl.Traversal) bool {
	root := reference.RootName()
	return fixedObjects[root] == nil && !slices.Contains([]string{"var", "local", "module", "self"}, root)
}

func (d *decoder) checkReferences() {
	m, top := d.module, place{decoder: d}
	for _, variable := range m.Variables {
		top.inConditions(variable.Validations)
	}
	for _, local := range m.Locals {
		top.in(local.Value)
	}
	for _, output := range m.Outputs {
		top.in(output.Value)
		top.inConditions(output.Preconditions)
		top.inDependsOn(output.DependsOn)
	}
	for _, resource := range m.Resources {
		place{decoder: d, within: resource.Check}.inResource(resource)
	}
	for _, call := range m.Calls {
		inner := top.repeated(call.Repetition)
		top.in(call.source, call.version)
		top.inDependsOn(call.DependsOn)
		inner.inArguments(call.Arguments)
		for _, passed := range call.Providers {
			inner.in(passed.Key)
		}
	}
	for _, provider := range m.Providers {
		top.repeated(Repetition{ForEach: provider.ForEach}).inBody(provider.Body)
	}
	for _, check := range m.Checks {
		place{decoder: d, within: check}.inConditions(check.Asserts)
	}
	for _, each := range m.Imports {
		top.repeated(Repetition{ForEach: each.ForEach}).in(append(slices.Clip(each.keys), each.ID, each.Identity)...)
	}
}

// repeated checks the expressions that repeat a block, and gives the place inside it.
func (p place) repeated(repetition Repetition) place {
	p.in(repetition.Count, repetition.ForEach, repetition.Enabled)
	p.count, p.each = repetition.Count != nil, repetition.ForEach != nil
	return p
}

func (p place) inResource(resource *Resource) {
	p.inDependsOn(resource.DependsOn)
	p.in(resource.preventDestroy, resource.destroy)
	p = p.repeated(resource.Repetition)
	p.inBody(resource.Body)
	p.in(resource.Provider.Key)
	p.in(resource.ReplaceTriggeredBy...)
	p.self = true
	for _, provisioner := range resource.Provisioners {
		p.inArguments(provisioner.Arguments)
	}
	conditions := slices.Concat(resource.Preconditions, resource.Postconditions)
	p.inConditions(conditions)
	for _, condition := range conditions {
		for _, reference := range slices.Concat(condition.Test.Variables(), condition.Message.Variables()) {
			if named, _, _ := address.TakeResource(reference); named == resource.Address && namesResource(reference) {
				p.fail(reference.SourceRange(), "Condition refers to its own block", "In a postcondition, write self in the place of %s.", named)
			}
		}
	}
}

func (p place) inBody(body hcl.Body) {
	for _, reference := range References(body) {
		p.checkReference(reference)
	}
}

func (p place) inArguments(arguments hcl.Attributes) {
	for _, argument := range arguments {
		p.in(argument.Expr)
	}
}

func (p place) inConditions(conditions []*Condition) {
	for _, condition := range conditions {
		p.in(condition.Test, condition.Message)
	}
}

func (p place) in(exprs ...hcl.Expression) {
	for _, expr := range exprs {
		if expr == nil {
			continue
		}
		for _, reference := range expr.Variables() {
			p.checkReference(reference)
		}
	}
}

func (p place) inDependsOn(references []hcl.Traversal) {
	for _, reference := range references {
		if !p.checkReference(reference) {
			continue
		}
		rest := reference[2:]
		if namesResource(reference) {
			_, rest, _ = address.TakeResource(reference)
		}
		if isModule := reference.RootName() == "module"; isModule || namesResource(reference) {
			if startsWithKey(rest) {
				rest = rest[1:]
			}
			if isModule && len(rest) > 0 {
				rest = rest[1:]
			}
		}
		if len(rest) > 0 {
			p.fail(reference.SourceRange(), "Invalid depends_on", "Name a whole resource or module, and not one of its attributes.")
		}
	}
}

func startsWithKey(steps hcl.Traversal) bool { return len(steps) > 0 && address.Name(steps, 0) == "" }

// checkReference reports whether it is sound.
func (p place) checkReference(reference hcl.Traversal) bool {
	before := len(p.diags)
	m, at := p.module, reference.SourceRange()
	switch root, name := reference.RootName(), address.Name(reference, 1); {
	case root == "self":
		if !p.self {
			p.fail(at, "Invalid reference to self", "Only a provisioner or a postcondition can use it.")
		}
	case namesResource(reference):
		p.checkResourceReference(reference)
	case name == "":
		p.fail(at, "Invalid reference", "%[1]s cannot be used as a whole, or with brackets. Write %[1]s.NAME.", root)
	case root == "var":
		checkDeclared(p, m.Variables, reference, "variable")
	case root == "local":
		checkDeclared(p, m.Locals, reference, "local")
	case root == "module":
		checkDeclared(p, m.Calls, reference, "module")
	case !slices.Contains(fixedObjects[root], name):
		p.fail(at, "Invalid reference", "There is no %s.%s. That object has only: %s.", root, name, strings.Join(fixedObjects[root], ", "))
	case root == "count" && !p.count:
		p.fail(at, "Invalid reference to count.index", "It can be used only inside a block that has count.")
	case root == "each" && !p.each:
		p.fail(at, "Invalid reference to each."+name, "It can be used only inside a block that has for_each.")
	}
	return len(p.diags) == before
}

func checkDeclared[V any](p place, all map[string]*V, reference hcl.Traversal, kind string) {
	if name := address.Name(reference, 1); all[name] == nil {
		p.fail(reference.SourceRange(), "Reference to undeclared "+kind, "This module does not declare %s.%s.%s", reference.RootName(), name, p.suggest(name, maps.Keys(all)))
	}
}

func (p place) checkResourceReference(reference hcl.Traversal) {
	at := reference.SourceRange()
	name, rest, ok := address.TakeResource(reference)
	resource := p.module.Resources[name]
	switch {
	case !ok:
		p.fail(at, "Invalid reference", "A reference to a resource has its type and its name, as in aws_vpc.main or data.aws_ami.base. If %s is text, put it in quotes.", reference.RootName())
	case resource == nil:
		p.fail(at, "Reference to undeclared resource", "This module does not declare %s.%s", name, p.suggestResource(name))
	case resource.Check != nil && resource.Check != p.within:
		p.fail(at, "Reference into a check block", "Only the check %q can use %s. Move the data block out of it.", resource.Check.Name, name)
	case resource.HasKeys() && len(rest) > 0 && !startsWithKey(rest):
		p.fail(at, "Missing resource instance key", "%[1]s has count or for_each, so pick an instance first, as in %[1]s[KEY].%[2]s.", name, address.Name(rest, 0))
	case !resource.HasKeys() && startsWithKey(rest):
		p.fail(at, "Unexpected resource instance key", "%s has neither count nor for_each. Remove the key.", name)
	}
}

func (p place) suggestResource(wrong address.Resource) string {
	for _, mode := range []address.Mode{address.Managed, address.Data, address.Ephemeral} {
		if other := (address.Resource{Mode: mode, Type: wrong.Type, Name: wrong.Name}); p.module.Resources[other] != nil {
			return ` Did you mean "` + other.String() + `"?`
		}
	}
	return p.suggest(wrong.String(), func(yield func(string) bool) {
		for name := range p.module.Resources {
			if !yield(name.String()) {
				return
			}
		}
	})
}

// suggest gives up after many errors, since each search reads every name.
func (p place) suggest(wrong string, names iter.Seq[string]) string {
	if len(p.diags) > 100 {
		return ""
	}
	return Suggest(wrong, names)
}
