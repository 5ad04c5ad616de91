package config

import (
	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
)

// Resolved is the configuration that a provider's name leads to.
type Resolved struct {
	// Module has the block, under this Name.
	Module *Module
	Name   ProviderName
	// Block is nil for the root's implied, empty default. It is also nil for an alias that nothing
	// configures, but Load refuses a resource or a call that names one.
	Block *Provider
	// Source is the same for all that share its short form.
	Source address.Provider
	// Key picks an instance of the block, if a providers argument on the way did.
	Key hcl.Expression
	// KeyIn is the calling module: the one with the module block that has Key.
	KeyIn *Module
}

// ResolveProvider follows a name through what is passed and what is inherited. Whatever the manuals
// say, tofu lets a module inherit the defaults that its providers argument leaves out.
func (m *Module) ResolveProvider(name ProviderName) Resolved {
	resolved := Resolved{Source: m.Source(name.Local)}
	if requirement := m.config.Requirements[resolved.Source.Short()]; requirement != nil {
		resolved.Source = requirement.Provider
	}
	for {
		if block, ok := matchProvider(m, m.Providers, name, resolved.Source); ok {
			resolved.Module, resolved.Name, resolved.Block = m, block.Name, block
			return resolved
		}
		if m.Parent == nil {
			break
		}
		if passed, ok := matchProvider(m, m.Call.Providers, name, resolved.Source); ok {
			name = passed.ProviderName
			if passed.Key != nil {
				resolved.Key, resolved.KeyIn = passed.Key, m.Parent
			}
		} else if name.Alias != "" {
			break
		}
		m = m.Parent
	}
	resolved.Module, resolved.Name = m, ProviderName{m.localName(resolved.Source), name.Alias}
	return resolved
}

// matchProvider finds the entry for a source and the name's alias, whatever the module calls that
// source. Should it have several names, the one asked for wins, and then the first.
func matchProvider[V any](m *Module, entries map[ProviderName]V, name ProviderName, source address.Provider) (found V, ok bool) {
	best := ""
	for candidate, entry := range entries {
		if candidate.Alias != name.Alias || m.Source(candidate.Local).Short() != source.Short() {
			continue
		}
		if candidate == name {
			return entry, true
		}
		if !ok || candidate.Local < best {
			found, best, ok = entry, candidate.Local, true
		}
	}
	return found, ok
}

func (m *Module) localName(source address.Provider) string {
	for _, name := range sortedKeys(m.Sources) {
		if m.Sources[name].Short() == source.Short() {
			return name
		}
	}
	return source.Type
}

// dropStandIns leaves out the empty blocks with which older modules say what they are to be passed.
func (m *Module) dropStandIns() {
	for name := range m.Call.Providers {
		if block := m.Providers[name]; block != nil && block.isEmpty() {
			delete(m.Providers, name)
		}
	}
}
