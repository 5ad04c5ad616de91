package expr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/funcs"
)

// A value passes through a few loops and templates on its way to a resource.
const budgetFactor = 4

// turnBytes is charged for each turn of a loop, so that one that keeps nothing ends too.
const turnBytes = 8

// A Meter bounds what the loops and templates of one expression may build.
type Meter struct {
	// MaxBytes is the daemon's limit for one resource.
	MaxBytes int
	spent    int
}

func (m *Meter) budget() int { return m.MaxBytes * budgetFactor }

// Evaluate gives an expression a budget of its own. No try() can hide that it has run out.
func (m *Meter) Evaluate(expression hcl.Expression, context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	outer := m.spent
	m.spent = 0
	value, diags := expression.Value(context)
	if _, plain := expression.(*hclsyntax.ScopeTraversalExpr); !plain {
		m.spent = max(m.spent, funcs.Size(value, m.budget()))
	}
	if m.spent > m.budget() {
		value, diags = cty.DynamicVal, m.TooLarge(expression.Range())
	}
	m.spent = outer
	return value, diags
}

// Exceeds reports whether so many bytes are over the budget.
func (m *Meter) Exceeds(bytes int) bool { return bytes > m.budget() }

// TooLarge is the error for a value that is over the budget.
func (m *Meter) TooLarge(at hcl.Range) hcl.Diagnostics {
	return Error(at, "Value too large", fmt.Sprintf(
		"This builds far more than the %d bytes that one resource may have. Make it smaller, or raise the daemon's --max-resource-bytes.", m.MaxBytes))
}

// A metered expression is evaluated for each turn of a loop, or is copied into a template.
type metered struct {
	*hclsyntax.ParenthesesExpr
	meter *Meter
}

func (e metered) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	left := e.meter.budget() - e.meter.spent
	if left < 0 {
		return cty.DynamicVal, nil
	}
	// What inner loops spent is part of this value, and counts once.
	before := e.meter.spent
	value, diags := e.Expression.Value(context)
	e.meter.spent = turnBytes + max(e.meter.spent, before+funcs.Size(value, left))
	return value, diags
}

// Error is one error about a place in the files.
func Error(at hcl.Range, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}
