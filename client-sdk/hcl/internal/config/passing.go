package config

// checkProviders checks that a module is passed what it needs, and that each provider that it names
// leads to a configuration.
func (r *report) checkProviders(m *Module) {
	for _, resource := range m.Resources {
		r.checkProviderRef(m, resource.Provider)
	}
	if m.Call == nil {
		return
	}
	for name, passed := range m.Call.Providers {
		r.checkProviderRef(m.Parent, passed)
		r.checkPassed(m, name, passed)
	}
	for local, required := range m.required {
		for _, alias := range required.aliases {
			name := ProviderName{local, alias}
			if _, passed := m.Call.Providers[name]; !passed && m.Providers[name] == nil {
				r.fail(m.Call.Range, "Module needs a provider", "Its configuration_aliases ask for %[1]s. Pass one, as in providers = { %[1]s = %[2]s }.", name, local)
			}
		}
	}
	r.checkOwnProviders(m)
}

func (r *report) checkProviderRef(m *Module, ref ProviderRef) {
	resolved := m.ResolveProvider(ref.ProviderName)
	repeated := resolved.Module == m && resolved.Block != nil && resolved.Block.ForEach != nil
	switch {
	case resolved.Block == nil && resolved.Name.Alias != "":
		// If it was passed, the fault is reported where it is.
		if resolved.Module == m {
			r.fail(ref.Range, "No such provider configuration", "There is no provider %q block with alias = %q here, and none is passed in. Add one, or correct the name.", ref.Local, ref.Alias)
		}
	case repeated && ref.Key == nil:
		r.fail(ref.Range, "Missing provider key", "%[1]s has for_each, so pick one instance, as in %[1]s[each.key].", ref.ProviderName)
	case !repeated && ref.Key != nil:
		r.fail(ref.Range, "Unexpected provider key", "%s is not a provider block of this module with for_each. Remove the key.", ref.ProviderName)
	}
}

func (r *report) checkPassed(m *Module, name ProviderName, passed ProviderRef) {
	if block := m.Providers[name]; block != nil {
		r.fail(passed.Range, "Module configures this provider itself", "It has a block for %s at %s. Remove that, or do not pass one.", name, line(block.Range))
		return
	}
	wanted, given := m.Source(name.Local), m.Parent.Source(passed.Local)
	if wanted.Short() == given.Short() {
		return
	}
	advice := "Pass a configuration of that provider."
	if _, declared := m.Sources[name.Local]; !declared {
		advice = "If they are meant to be the same, give the source in the module's required_providers."
	}
	r.fail(passed.Range, "Wrong provider is passed", "%s is %s, but the module's %s is %s. %s", passed.ProviderName, given.Short(), name, wanted.Short(), advice)
}

// checkOwnProviders refuses provider blocks where the module's instances can come and go, since an
// object could outlive the configuration that is needed to delete it.
func (r *report) checkOwnProviders(m *Module) {
	caller := m
	for caller.Call != nil && !caller.Call.isSet() && caller.Call.DependsOn == nil {
		caller = caller.Parent
	}
	if caller.Call == nil {
		return
	}
	for _, block := range m.Providers {
		if !block.isEmpty() {
			r.fail(caller.Call.Range, "Module with a provider block cannot have count, for_each, enabled or depends_on",
				"%s configures %s at %s. Move that block to the root, and pass it with the providers argument.", m.Path, block.Name, line(block.Range))
		}
	}
}
