package remotestate

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/marks"
)

// A schema has the type of each setting that a backend, or a group of its settings, takes.
type schema map[string]cty.Type

// settings are those that were given and are not null.
type settings map[string]cty.Value

func (s schema) read(owner string, config cty.Value) (settings, error) {
	if config == cty.NilVal || config.IsNull() {
		return nil, nil
	}
	config, _ = config.UnmarkDeep()
	if !config.IsWhollyKnown() {
		return nil, fmt.Errorf("the settings of %s are not known yet", owner)
	}
	if ty := config.Type(); !ty.IsObjectType() && !ty.IsMapType() {
		return nil, fmt.Errorf("the settings of %s must be an object, not a %s", owner, ty.FriendlyName())
	}
	given := settings{}
	for key, value := range config.Elements() {
		name := key.AsString()
		want, ok := s[name]
		if !ok {
			return nil, fmt.Errorf("%s has no setting %q; it takes %s", owner, name, strings.Join(slices.Sorted(maps.Keys(s)), ", "))
		}
		value, err := convert.Convert(value, want)
		if err != nil {
			return nil, fmt.Errorf("%s in %s must be a %s", name, owner, want.FriendlyName())
		}
		if !value.IsNull() {
			given[name] = value
		}
	}
	return given, nil
}

func (s settings) text(name string) string {
	if value, ok := s[name]; ok {
		return value.AsString()
	}
	return ""
}

// optional is text for an AWS request, where nil leaves the field out.
func (s settings) optional(name string) *string {
	if text := s.text(name); text != "" {
		return &text
	}
	return nil
}

func (s settings) isTrue(name string) bool {
	value, ok := s[name]
	return ok && value.True()
}

func (s settings) texts(name string) []string {
	var texts []string
	if list, ok := s[name]; ok {
		for _, element := range list.Elements() {
			if !element.IsNull() {
				texts = append(texts, element.AsString())
			}
		}
	}
	return texts
}

// secrets are the texts of sensitive settings. A library's error may quote any setting.
type secrets []string

func secretsIn(config cty.Value) secrets {
	if config == cty.NilVal {
		return nil
	}
	var found secrets
	for _, part := range cty.DeepValues(config) {
		if !part.HasMark(marks.Sensitive) && !part.HasMark(marks.Ephemeral) {
			continue
		}
		part, _ = part.UnmarkDeep()
		for _, leaf := range cty.DeepValues(part) {
			if leaf.Type() == cty.String && leaf.IsKnown() && !leaf.IsNull() && leaf.AsString() != "" {
				text := leaf.AsString()
				found = append(found, text, (&url.URL{Path: text}).EscapedPath())
			}
		}
	}
	// The longest go first, since one may hold another.
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return found
}

func (s secrets) removeFrom(err error) error {
	if err == nil || len(s) == 0 {
		return err
	}
	var pairs []string
	for _, secret := range s {
		pairs = append(pairs, secret, "(sensitive)")
	}
	return errors.New(strings.NewReplacer(pairs...).Replace(err.Error()))
}
