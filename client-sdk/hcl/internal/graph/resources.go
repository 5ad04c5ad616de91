package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/body"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/schema"
)

// TypeOf names what a resource block needs a schema of.
func TypeOf(m *config.Module, r *config.Resource) (address.Provider, schema.TypeName) {
	return m.ResolveProvider(r.Provider.ProviderName).Source, schema.TypeName{Mode: r.Address.Mode, Name: r.Address.Type}
}

var modeNames = [...]string{address.Managed: "resource", address.Data: "data source", address.Ephemeral: "ephemeral resource"}

func (b *builder) schemaOf(m *config.Module, r *config.Resource) *schema.Object {
	if b.schemas == nil {
		return nil
	}
	source, name := TypeOf(m, r)
	object, err := b.schemas[source.Short()].Type(name)
	if err != nil {
		b.fail(r.Range, "Invalid "+modeNames[name.Mode]+" type", fmt.Sprintf("The provider %s does not offer it: %s.", source.Short(), err))
	}
	return object
}

func (o origin) arguments(arguments *Arguments, source hcl.Body) {
	if o.schemas == nil {
		for _, traversal := range config.References(source) {
			o.reference(&expr.Reference{Traversal: traversal}, &arguments.Uses)
		}
	}
	if arguments.Schema == nil {
		return
	}
	var diags hcl.Diagnostics
	arguments.Body, diags = body.Compile(o.compiler, source, arguments.Schema)
	o.note(diags)
	for _, field := range arguments.Body.Fields {
		o.field = field.Name
		for _, expression := range field.Expressions {
			o.resolve(expression.Compiled, expression.Iterators, &arguments.Uses)
		}
	}
}

func (b *builder) linkResource(r *Resource) {
	c, from := r.Config, b.at(r)
	from.shape = r.Shape
	b.linkShape(r.Shape, c.Repetition)
	r.edge(r.Shape, After)
	r.Provider = from.provider(c.Provider)
	from.arguments(&r.Arguments, c.Body)
	from.dependsOn(c.DependsOn)
	r.Preconditions = from.conditions(c.Preconditions)
	for _, source := range c.ReplaceTriggeredBy {
		if trigger := from.trigger(source); trigger != nil {
			r.Triggers = append(r.Triggers, trigger)
		}
	}
	for _, traversal := range c.IgnoreChanges {
		b.checkAttribute(r, address.Name(traversal, 0), traversal.SourceRange())
	}
	from.self, from.kind = r, After
	r.Postconditions = from.conditions(c.Postconditions)
	for _, source := range c.Provisioners {
		provisioner := &Provisioner{Config: source, Arguments: map[string]*Expression{}}
		for _, name := range slices.Sorted(maps.Keys(source.Arguments)) {
			provisioner.Arguments[name] = from.expression(source.Arguments[name].Expr)
		}
		r.Provisioners = append(r.Provisioners, provisioner)
	}
}

// A keyedStep is one of a traversal whose indexes may be expressions.
type keyedStep struct {
	name string
	key  hclsyntax.Expression
}

func keyedSteps(source hcl.Expression) ([]keyedStep, bool) {
	plain := func(steps []keyedStep, traversal hcl.Traversal) []keyedStep {
		for at, step := range traversal {
			if name := address.Name(traversal, at); name != "" {
				steps = append(steps, keyedStep{name: name})
			} else {
				steps = append(steps, keyedStep{key: &hclsyntax.LiteralValueExpr{Val: expr.StepKey(step), SrcRange: step.SourceRange()}})
			}
		}
		return steps
	}
	switch e := source.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return plain(nil, e.Traversal), true
	case *hclsyntax.RelativeTraversalExpr:
		steps, ok := keyedSteps(e.Source)
		return plain(steps, e.Traversal), ok
	case *hclsyntax.IndexExpr:
		steps, ok := keyedSteps(e.Collection)
		return append(steps, keyedStep{key: e.Key}), ok
	}
	return nil, false
}

func (o origin) trigger(source hcl.Expression) *Trigger {
	steps, _ := keyedSteps(source)
	steps = append(steps, make([]keyedStep, max(0, 2-len(steps)))...)
	resource := o.module.Resources[address.Resource{Type: steps[0].name, Name: steps[1].name}]
	if resource == nil {
		o.fail(source.Range(), "Invalid replace_triggered_by expression", "Name a managed resource, one of its instances, or an attribute of one.")
		return nil
	}
	trigger, rest := &Trigger{Source: resource, Range: source.Range()}, steps[2:]
	if o.kind = After; len(rest) > 0 && rest[0].key != nil {
		trigger.Key, rest = o.expression(rest[0].key).Expression, rest[1:]
	}
	for _, step := range rest {
		if step.key == nil {
			step.key = &hclsyntax.LiteralValueExpr{Val: expr.StepKey(hcl.TraverseAttr{Name: step.name})}
		}
		trigger.Path = append(trigger.Path, o.expression(step.key).Expression)
	}
	o.edge(resource, DependsOn, trigger.Key)
	return trigger
}

func (b *builder) linkImport(m *Module, c *config.Import) {
	target := m
	for _, step := range c.Target.Module {
		target = target.Calls[step.Name]
	}
	i := add(m, &Import{Target: target.Resources[c.Target.Resource]}, "import of "+c.Target.String(), c.Range)
	i.Target.Imports = append(i.Target.Imports, i)
	i.Target.edge(i, After)
	from := b.at(i)
	if c.ForEach != nil {
		i.ForEach = from.expression(c.ForEach)
		from.shape = newShape(m, config.Repetition{}, i.Name, c.Range)
		from.shape.Kind = expand.ForEach
	}
	if i.ByIdentity = c.ID == nil; i.ByIdentity {
		i.ID = from.expression(c.Identity)
	} else {
		i.ID = from.expression(c.ID)
	}
	// Each module has two names, as has the resource, and a key may follow those.
	steps, _ := keyedSteps(c.To)
	names := 0
	for _, step := range steps {
		if step.key != nil {
			i.Keys[len(i.Keys)-1] = from.expression(step.key)
		} else if names++; names%2 == 0 {
			i.Keys = append(i.Keys, nil)
		}
	}
}

// ProvisionsOnCreate reports whether any provisioner runs after a create.
func (r *Resource) ProvisionsOnCreate() bool {
	return slices.ContainsFunc(r.Provisioners, func(p *Provisioner) bool { return !p.Config.OnDestroy })
}
