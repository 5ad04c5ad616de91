package lockfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/apparentlymart/go-versions/versions/constraints"
)

// Constraints joins what several modules ask of a provider, in the one form that tofu accepts in a
// lock file. It leaves no doubt either: "3.9" becomes "3.9.0", and "~> 3" becomes "~> 3.0".
func Constraints(texts []string) (string, error) {
	parsed, err := parseConstraints(texts)
	return format(parsed), err
}

func parseVersion(text string) (version versions.Version, err error) {
	defer refuseOverflow(text, &err)
	if version, err = versions.ParseVersion(text); err != nil || version.String() != text {
		return version, fmt.Errorf("%q is not a whole version, such as 1.2.0", text)
	}
	return version, nil
}

func parseConstraints(texts []string) (all constraints.IntersectionSpec, err error) {
	defer refuseOverflow(strings.Join(texts, ", "), &err)
	for _, text := range texts {
		parsed, err := constraints.ParseRubyStyleMulti(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a version constraint: %w", text, err)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// refuseOverflow is needed because the library panics on a number beyond 64 bits.
func refuseOverflow(text string, err *error) {
	if recover() != nil {
		*err = fmt.Errorf("%q has a number that is too large", text)
	}
}

// operators are in the order that they are written in, where their versions are equal.
var operators = []operator{
	{constraints.OpGreaterThan, "> "},
	{constraints.OpGreaterThanOrEqual, ">= "},
	{constraints.OpEqual, ""},
	{constraints.OpGreaterThanOrEqualPatchOnly, "~> "},
	{constraints.OpGreaterThanOrEqualMinorOnly, "~> "},
	{constraints.OpLessThanOrEqual, "<= "},
	{constraints.OpLessThan, "< "},
	{constraints.OpNotEqual, "!= "},
}

type operator struct {
	kind constraints.SelectionOp
	text string
}

// A term is one comparison.
type term struct {
	version versions.Version
	// rank is its operator's place among the operators.
	rank int
}

func format(all constraints.IntersectionSpec) string {
	var terms []term
	for _, each := range all {
		bound := each.Boundary.ConstrainToZero()
		terms = append(terms, term{
			version: versions.Version{
				Major: bound.Major.Num, Minor: bound.Minor.Num, Patch: bound.Patch.Num,
				Prerelease: versions.VersionExtra(bound.Prerelease), Metadata: versions.VersionExtra(bound.Metadata),
			},
			rank: max(0, slices.IndexFunc(operators, func(o operator) bool { return o.kind == each.Operator })),
		})
	}
	slices.SortFunc(terms, term.compare)
	var texts []string
	for _, each := range slices.Compact(terms) {
		texts = append(texts, each.String())
	}
	return strings.Join(texts, ", ")
}

func (t term) compare(other term) int {
	switch {
	case t.version.LessThan(other.version):
		return -1
	case t.version.GreaterThan(other.version):
		return 1
	}
	return cmp.Or(cmp.Compare(t.version.Metadata, other.version.Metadata), cmp.Compare(t.rank, other.rank))
}

func (t term) String() string {
	operator, version := operators[t.rank], t.version.String()
	if operator.kind == constraints.OpGreaterThanOrEqualMinorOnly {
		short := fmt.Sprintf("%d.%d", t.version.Major, t.version.Minor)
		version = short + strings.TrimPrefix(version, short+".0")
	}
	return operator.text + version
}
