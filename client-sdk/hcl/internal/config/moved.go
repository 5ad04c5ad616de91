package config

import (
	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
)

var movedSchema = schema("from to")

func (d *decoder) moved(block *hcl.Block) {
	content := d.content(block.Body, movedSchema)
	if !d.ordinaryOnly(block) || !d.need(block, content, "from", "to") {
		return
	}
	from, fromOK := d.address(content.Attributes["from"].Expr)
	to, toOK := d.address(content.Attributes["to"].Expr)
	switch at := block.DefRange; {
	case !fromOK || !toOK:
	case from.Resource.Mode == address.Ephemeral || to.Resource.Mode == address.Ephemeral:
		d.fail(at, "Invalid move", "An ephemeral resource is never stored, so there is nothing to move. Remove the block.")
	case from.IsModule() != to.IsModule() || from.Resource.Mode != to.Resource.Mode:
		d.fail(at, "Invalid move", "%s and %s are not of one kind. Move a resource to a resource, or a module to a module.", from, to)
	case from.String() == to.String():
		d.fail(at, "Invalid move", "It moves %s to where it is. Correct the block, or remove it.", from)
	default:
		d.module.Moved = append(d.module.Moved, &Moved{From: from, To: to, Range: at})
	}
}

func (d *decoder) address(expr hcl.Expression) (address.Address, bool) {
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if diags.HasErrors() {
		d.fail(expr.Range(), "Invalid address", `Name a module or a resource, with no quotes around it and only constant keys, as in aws_subnet.this["a"].`)
		return address.Address{}, false
	}
	found, diags := address.FromTraversal(traversal)
	return found, d.add(diags)
}

// An end is where a move starts or stops. An address with no key is the whole block if the move's
// other end has none either, and otherwise the block's only instance.
type end struct {
	address  string
	instance bool
}

type move struct {
	from, to end
	at       hcl.Range
}

// checkMoves checks what holds whatever count and for_each come to.
func (r *report) checkMoves(root *Module) {
	var moves []move
	byFrom, byTo := map[end]move{}, map[end]move{}
	for m := range root.All() {
		for _, moved := range m.Moved {
			instance := moved.From.LastKey() != nil || moved.To.LastKey() != nil
			this := move{end{moved.From.In(m.Path).String(), instance}, end{moved.To.In(m.Path).String(), instance}, moved.Range}
			if at, ok := surelyDeclared(root, moved.From.In(m.Path), instance); ok {
				r.fail(this.at, "Moved object is still declared", "%s is declared at %s. Rename that block to match %s, or remove the move.", this.from.address, line(at), this.to.address)
			}
			if other, ok := byFrom[this.from]; ok && other.to != this.to {
				r.fail(this.at, "Two moves from one address", "The block at %s moves %s to %s. Remove one of the two.", line(other.at), this.from.address, other.to.address)
			}
			if other, ok := byTo[this.to]; ok && other.from != this.from {
				r.fail(this.at, "Two moves to one address", "The block at %s moves %s to %s. Remove one, or chain them.", line(other.at), other.from.address, this.to.address)
			}
			byFrom[this.from], byTo[this.to], moves = this, this, append(moves, this)
		}
	}
	r.checkMoveCycles(moves, byFrom)
}

func (r *report) checkMoveCycles(moves []move, byFrom map[end]move) {
	reachedIn := map[end]int{}
	for walk, first := range moves {
		for step, ok := first, true; ok; step, ok = byFrom[step.to] {
			if earlier, reached := reachedIn[step.from]; reached {
				if earlier == walk {
					r.fail(step.at, "Moves form a cycle", "They lead from %s back to it, so the object has nowhere to end up. Remove the oldest of them.", step.from.address)
				}
				break
			}
			reachedIn[step.from] = walk
		}
	}
}

// surelyDeclared finds the block, or its only instance, unless that depends on a count, for_each or enabled.
func surelyDeclared(m *Module, target address.Address, instance bool) (hcl.Range, bool) {
	for at, step := range target.Module {
		call := m.Calls[step.Name]
		if call == nil || step.Key != nil {
			return hcl.Range{}, false
		}
		if target.IsModule() && at == len(target.Module)-1 {
			return call.Range, !instance || !call.isSet()
		}
		if call.isSet() {
			return hcl.Range{}, false
		}
		m = call.Module
	}
	resource := m.Resources[target.Resource]
	if resource == nil || target.Key != nil {
		return hcl.Range{}, false
	}
	return resource.Range, !instance || !resource.isSet()
}
