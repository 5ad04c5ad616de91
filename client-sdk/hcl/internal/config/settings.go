package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

var (
	settingsSchema = schema("required_version experiments language",
		"required_providers", "backend type", "cloud", "state_store type", "provider_meta provider", "encryption")
	languageSchema     = schema("edition experiments", "compatible_with")
	localBackendSchema = schema("path")
)

// settings reads a terraform block. resmon is neither tool, so no required_version rules it out, and
// it has its own store, so encryption does not apply.
func (d *decoder) settings(block *hcl.Block) {
	content := d.content(block.Body, settingsSchema)
	if argument := content.Attributes["required_version"]; argument != nil {
		d.constraint(argument.Expr)
	}
	d.checkEdition(content.Attributes["language"], "TF2021")
	d.refuseExperiments(content.Attributes["experiments"])
	for _, inner := range content.Blocks {
		switch inner.Type {
		case "required_providers":
			d.requiredProviders(inner)
		case "backend", "cloud":
			d.backend(inner)
		case "state_store":
			d.fail(inner.DefRange, "State stores are not supported", "resmon keeps the state itself. Bring it in with `resmon stack import`, and remove the block.")
		}
	}
}

func (d *decoder) language(block *hcl.Block) {
	if d.ordinaryOnly(block) {
		arguments := d.content(block.Body, languageSchema).Attributes
		d.checkEdition(arguments["edition"], "tofu2024")
		d.refuseExperiments(arguments["experiments"])
	}
}

func (d *decoder) checkEdition(argument *hcl.Attribute, only string) {
	if argument != nil && hcl.ExprAsKeyword(argument.Expr) != only {
		d.fail(argument.Expr.Range(), "Language edition is not supported", "The only one is %s, with no quotes. It is the default, so the argument can go.", only)
	}
}

func (d *decoder) refuseExperiments(argument *hcl.Attribute) {
	for _, item := range d.list(argument) {
		d.fail(item.Range(), "Language experiments are not supported", "Remove this one. Those that became part of the language, such as optional attributes, work without it.")
	}
}

func (d *decoder) backend(block *hcl.Block) {
	if earlier := d.module.Backend; earlier != nil && (!d.override || earlier.Range.Filename == block.DefRange.Filename) {
		d.fail(block.DefRange, "Duplicate backend", "A module has one backend or cloud block, and there is one at %s. Remove one of the two.", line(earlier.Range))
		return
	}
	backend := &Backend{Kind: "cloud", Range: block.DefRange}
	if block.Type == "backend" {
		backend.Kind = block.Labels[0]
	}
	if backend.Kind == "local" {
		content, _, diags := block.Body.PartialContent(localBackendSchema)
		d.add(diags)
		setExpression(&backend.path, content.Attributes["path"])
	}
	d.module.Backend = backend
}

func (s *earlyScope) settleBackend() {
	if backend := s.module.Backend; backend != nil && backend.path != nil {
		if path, ok := s.argumentForRun(backend.path, "path", cty.String); ok && !path.IsNull() {
			backend.Path = path.AsString()
		}
	}
}
