package funcs

import (
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func timeFunctions() map[string]builtin {
	return map[string]builtin{
		"formatdate": {general: stdlib.FormatDateFunc},
		"timeadd":    {general: stdlib.TimeAddFunc},
		"timecmp":    define(cty.Number, compareTimes, text("timestamp_a"), text("timestamp_b")),
	}
}

func compareTimes(args []cty.Value) (cty.Value, error) {
	var moments [2]time.Time
	for i, arg := range args {
		var err error
		if moments[i], err = time.Parse(time.RFC3339, arg.AsString()); err != nil {
			return cty.NilVal, function.NewArgErrorf(i, "%q is not an RFC 3339 time, such as 2030-01-31T12:00:00Z", arg.AsString())
		}
	}
	return cty.NumberIntVal(int64(moments[0].Compare(moments[1]))), nil
}
