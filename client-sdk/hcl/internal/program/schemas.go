package program

import (
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/lockfile"
	"resmon.invalid/hcl/internal/schema"
)

// wanted is what the files need of one provider.
type wanted struct {
	lockfile.Choice
	types []schema.TypeName
	// at is a block that uses it. Without one, only a call of its functions may.
	at *hcl.Range

	provider *schema.Provider
	err      error
}

func wantedOf(root *config.Module, choices map[string]lockfile.Choice) map[string]*wanted {
	all := map[string]*wanted{}
	for short, choice := range choices {
		all[short] = &wanted{Choice: choice}
	}
	use := func(source address.Provider, at hcl.Range) *wanted {
		if all[source.Short()] == nil {
			all[source.Short()] = &wanted{Choice: lockfile.Choice{Source: source}}
		}
		w := all[source.Short()]
		if w.at == nil || at.String() < w.at.String() {
			w.at = &at
		}
		return w
	}
	for module := range root.All() {
		for name, provider := range module.Providers {
			use(module.Source(name.Local), provider.Range)
		}
		for _, resource := range module.Resources {
			source, name := graph.TypeOf(module, resource)
			if w := use(source, resource.Range); !slices.Contains(w.types, name) {
				w.types = append(w.types, name)
			}
		}
	}
	return all
}

func fetchSchemas(pass *daemon.Pass, root *config.Module, choices map[string]lockfile.Choice) (graph.Schemas, hcl.Diagnostics) {
	all := wantedOf(root, choices)
	var fetching sync.WaitGroup
	for _, w := range all {
		fetching.Go(func() { w.provider, w.err = schema.Fetch(pass.Schemas, w.Source, w.Version, w.types) })
	}
	fetching.Wait()
	schemas := graph.Schemas{}
	var diags hcl.Diagnostics
	for _, short := range slices.Sorted(maps.Keys(all)) {
		switch w := all[short]; {
		case w.err == nil:
			schemas[short] = w.provider
		case w.at == nil:
			schemas[short] = schema.Missing(w.err)
		default:
			diags = append(diags, expr.Error(*w.at, "Cannot use the provider "+short, w.err.Error())...)
		}
	}
	return schemas, diags
}
