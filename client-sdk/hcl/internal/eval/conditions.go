package eval

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
)

// Require fails for each condition that is false. One that is not known yet is left for the apply.
func (s *Scope) Require(conditions []*graph.Condition, frame Frame, summary string) error {
	var all hcl.Diagnostics
	for _, condition := range conditions {
		var diags hcl.Diagnostics
		if err := s.require(condition, frame, summary); errors.As(err, &diags) {
			all = append(all, diags...)
		} else if err != nil {
			return err
		}
	}
	return Failure(all)
}

func (s *Scope) require(condition *graph.Condition, frame Frame, summary string) error {
	result, context, err := s.evaluate(condition.Test, frame)
	if err != nil {
		return err
	}
	result, _ = result.UnmarkDeep()
	if result, err = convert.Convert(result, cty.Bool); err == nil && result.IsNull() {
		err = errors.New("it is null")
	}
	if err != nil {
		return condition.Test.Invalid(context, "Invalid condition result", fmt.Sprintf("A condition must be true or false: %s.", err))
	}
	if !result.IsKnown() && frame.Trial == nil {
		return s.evaluator.RefuseUnknown(result, condition.Test.Range())
	} else if !result.IsKnown() || result.True() {
		return nil
	}
	message, err := s.Evaluate(condition.Message, frame)
	failed := condition.Test.Invalid(context, summary, messageText(message))
	var diags hcl.Diagnostics
	errors.As(err, &diags)
	return append(failed, diags...)
}

func messageText(message cty.Value) string {
	if marks.Hidden(message) {
		return "The error message has a sensitive or ephemeral value in it, so it is not shown."
	}
	message, _ = message.UnmarkDeep()
	text, err := convert.Convert(message, cty.String)
	if err != nil || !text.IsKnown() || text.IsNull() {
		return "The condition is false. Its error message is not a known string."
	}
	return strings.TrimSpace(text.AsString())
}
