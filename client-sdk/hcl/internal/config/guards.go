package config

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// settleGuards evaluates prevent_destroy and destroy, which may use variables since OpenTofu 1.12.
// Other calls of the folder share its resources, so it sets them on copies.
func (s *earlyScope) settleGuards() {
	shared, copied := s.module.Resources, false
	for name, resource := range shared {
		if resource.preventDestroy == nil && resource.destroy == nil {
			continue
		}
		if !copied {
			s.module.Resources, copied = maps.Clone(shared), true
		}
		own := *resource
		own.PreventDestroy = own.preventDestroy != nil && s.guard(own.preventDestroy, "prevent_destroy", true)
		own.Forget = own.destroy != nil && !s.guard(own.destroy, "destroy", false)
		s.module.Resources[name] = &own
	}
}

// guard gives the safe answer if it has no other.
func (s *earlyScope) guard(expr hcl.Expression, name string, safe bool) bool {
	value, ok := s.argumentForRun(expr, name, cty.Bool)
	switch {
	case !ok:
		return safe
	case value.IsNull():
		s.loader.fail(expr.Range(), "Invalid "+name, "It is null. It must be true or false.")
		return safe
	}
	return value.True()
}
