package main

import (
	"testing"

	resmon "resmon.invalid/sdk"
	"resmon.invalid/sdk/resmontest"
)

// The program runs against fakes, so nothing is created. Run this with `go test`.
func TestThePageGreetsTheVisitor(t *testing.T) {
	deployment, err := resmontest.Run(t.Context(), program, resmontest.Settings{
		Fakes: map[string]resmon.Map{
			"visitor": {"result": "abc123"},
			"page":    {"absolute_path": "/fake/hello.txt"},
		},
		Config: map[string]string{"greeting": "Hi"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := deployment.Resource(t, "page").Inputs["content"]; got != "Hi, abc123!\n" {
		t.Errorf("the page says %q", got)
	}
	if got := deployment.Outputs["page"]; got != "/fake/hello.txt" {
		t.Errorf("the output is %q", got)
	}
}
