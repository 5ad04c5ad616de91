package main

import (
	"fmt"
	"strings"
	"testing"

	resmon "resmon.invalid/sdk"
	"resmon.invalid/sdk/resmontest"
)

func TestEverySettingReachesTheProgram(t *testing.T) {
	program := func(ctx *resmon.Context) error {
		db := ctx.Resource("aws_db", "db", resmon.Map{
			"login": ctx.Resource("random_password", "password", nil).Get("result"),
			"token": ctx.SecretConfig("token"),
			"vpc":   ctx.OutputsOf("net").Get("vpc"),
			"name":  ctx.ProjectName() + "-" + ctx.StackName(),
		})
		ctx.Export("login", db.Get("login"))
		return nil
	}
	settings := resmontest.Settings{
		SecretConfig: map[string]string{"token": "t"},
		Stacks:       map[string]resmon.Map{"net": {"vpc": 7}},
		Project:      "shop",
		Stack:        "prod",
	}
	failsWith := func(text string) {
		if _, err := resmontest.Run(t.Context(), program, settings); !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("%q is not in the error %v", text, err)
		}
	}
	failsWith("add `result` to the fakes")

	settings.SecretFakes = map[string]resmon.Map{"password": {"result": "p"}}
	deployment, err := resmontest.Run(t.Context(), program, settings)
	if err != nil {
		t.Fatal(err)
	}
	db := deployment.Resource(t, "db")
	got := fmt.Sprint(db.Inputs, db.SecretInputs, deployment.SecretOutputs)
	if got != "map[login:p name:shop-prod token:t vpc:7] [login token] [login]" {
		t.Error(got)
	}

	t.Setenv("RESMON_BIN", "missing-resmon")
	failsWith("RESMON_BIN")
}
