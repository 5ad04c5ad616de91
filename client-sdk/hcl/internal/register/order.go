package register

import (
	"slices"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/needs"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// order turns what a block needs into the options that say so.
type order struct {
	finder    *needs.Finder
	resources *Resources
	joins     *joins
}

// dependencies are those of one instance, or of all of a block's unless they vary.
type dependencies struct {
	after   []string
	joins   []string
	byInput map[string]*pb.Addresses
	// undecided is true if some are not known yet.
	undecided bool
	vary      bool
}

// of waits until all that an instance needs has been registered, and has met its postconditions.
func (o *order) of(s *eval.Scope, node graph.Node, key address.Key) (*dependencies, error) {
	all, vary, err := o.finder.Of(s, node, key)
	if err != nil {
		return nil, err
	}
	found := &dependencies{vary: vary}
	// A data source must see which of its needs change, and the daemon must see all of a cycle.
	resource, isResource := node.(*graph.Resource)
	mayJoin := isResource && resource.Config.Address.Mode == address.Managed && resource.Cycle == nil
	for _, need := range all {
		if need.Resource == nil {
			found.undecided = found.undecided || holdsUp(node, need)
			continue
		}
		sameCycle := need.Resource.Cycle != nil && need.Resource.Cycle == node.Base().Cycle
		if !sameCycle {
			if err := o.resources.Settle(need.Scope, need.Resource); err != nil {
				return nil, err
			}
		}
		// In a cycle, the references of Computed expressions order what they must.
		if sameCycle && !need.Ordered || !holdsUp(node, need) {
			continue
		}
		if err := o.add(found, need, mayJoin); err != nil {
			return nil, err
		}
	}
	for name, sources := range found.byInput {
		if mayJoin && len(sources.Addresses) > needs.Few {
			found.after = append(found.after, sources.Addresses...)
			delete(found.byInput, name)
		}
	}
	slices.Sort(found.after)
	if found.after = slices.Compact(found.after); mayJoin && len(found.after) > needs.Few {
		found.after = []string{o.joins.of(found.after)}
	}
	slices.Sort(found.joins)
	found.after = append(found.after, slices.Compact(found.joins)...)
	return found, nil
}

// holdsUp is false for a change that a data source may be read ahead of: one that it only reads
// through a local or the like. In the apply, it has waited for that value anyway.
func holdsUp(node graph.Node, need needs.Need) bool {
	resource, ok := node.(*graph.Resource)
	if !ok || resource.Config.Address.Mode == address.Managed {
		return true
	}
	return need.Direct || need.Ordered || len(resource.Preconditions)+len(resource.Postconditions) > 0
}

func (o *order) add(found *dependencies, need needs.Need, mayJoin bool) error {
	source := need.Resource
	if source.Config.Address.Mode != address.Managed && (source.Cycle == nil || !source.Cuttable()) {
		return nil
	}
	block, err := o.resources.addresses(need.Scope, source)
	if err != nil {
		return err
	}
	found.undecided = found.undecided || block.instances.Unknown
	addresses := block.addresses
	if need.Place != needs.All {
		addresses = addresses[need.Place : need.Place+1]
	} else if mayJoin && len(addresses) > needs.Few {
		found.joins = append(found.joins, o.joins.ofBlock(block))
		return nil
	}
	if need.Field == "" || need.Ordered {
		found.after = append(found.after, addresses...)
	}
	if need.Field != "" && len(addresses) > 0 {
		if found.byInput == nil {
			found.byInput = map[string]*pb.Addresses{}
		}
		if found.byInput[need.Field] == nil {
			found.byInput[need.Field] = new(pb.Addresses)
		}
		found.byInput[need.Field].Addresses = append(found.byInput[need.Field].Addresses, addresses...)
	}
	return nil
}

// options starts an instance's. What goes into an argument that is null only orders.
func (d *dependencies) options(inputs map[string]*pb.Expression) *pb.ResourceOptions {
	options := &pb.ResourceOptions{DependsOn: slices.Clip(d.after)}
	for name, sources := range d.byInput {
		if inputs[name] == nil {
			options.DependsOn = append(options.DependsOn, sources.Addresses...)
			continue
		}
		if options.InputDependencies == nil {
			options.InputDependencies = map[string]*pb.Addresses{}
		}
		options.InputDependencies[name] = sources
	}
	return options
}
