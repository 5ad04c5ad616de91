// The conformance scenarios: see conformance.py.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	resmon "resmon.invalid/sdk"
	"resmon.invalid/sdk/gen/resmonv1"
)

const (
	value, file     = "resmon:local:Value", "resmon:local:File"
	command, random = "resmon:local:Command", "resmon:local:Random"
)

type rule struct {
	Port int    `json:"port"`
	Note string `json:"note,omitempty"`
}

func values(ctx *resmon.Context) error {
	source := ctx.Ref(value, "source")
	ctx.Resource(value, "reader", resmon.Map{
		"port":   source.Get("rules", 1, "port"),
		"dotted": source.Get("tags", "a.b"),
		"absent": source.Get("nothing").Optional(),
		"url":    resmon.Concat("http://", source.Get("host"), ":", source.Get("rules", 0, "port"), "/"),
		"json":   resmon.ToJSON(resmon.Map{"z": source.Get("rules", 0), "a": []any{true, nil}}),
		"login":  resmon.Concat("admin:", ctx.SecretConfig("password")),
		"name":   resmon.GeneratedName("web"),
	})
	ctx.Resource(value, "source", resmon.Map{
		"host":    "héllo ☃",
		"rules":   []rule{{Port: 80}, {Port: 443}},
		"tags":    map[string]string{"a.b": "c"},
		"numbers": []any{0, -1, 1.5, int64(1<<53 + 1), uint64(math.MaxUint64)},
		"empty":   []any{nil, "", []any{}, resmon.Map{}, false},
		"hidden":  resmon.Secret("s3cret"),
	})
	greeting, err := ctx.RequireConfig("greeting")
	if err != nil {
		return err
	}
	ctx.Export("greeting", greeting)
	if _, ok := ctx.Config("unset"); !ok {
		ctx.Export("fallback", "default")
	}
	ctx.Export("stack", ctx.ProjectName()+"/"+ctx.StackName())
	ctx.Export("hidden", source.Get("hidden"))
	ctx.Export("big", source.Get("numbers", 4))
	ctx.Warn("mind the gap") // line: warning
	return nil
}

func cycle(ctx *resmon.Context) {
	later := resmon.Deferred(ctx.Ref(file, "b").Get("absolute_path"), "none")
	a := ctx.Resource(file, "a", resmon.Map{"path": "a.txt", "content": later})
	ctx.Resource(file, "b", resmon.Map{"path": "b.txt", "content": a.Get("absolute_path")})
}

func components(ctx *resmon.Context) {
	early := ctx.Ref(value, "page", resmon.Parent(ctx.Ref("test:index:Site", "site")))
	site := ctx.Component("test:index:Site", "site")
	site.Close(resmon.Map{"page": ctx.Resource(value, "page", resmon.Map{"title": "home"}, resmon.Parent(site))})
	ctx.Resource(value, "visitor", resmon.Map{"nested": site.Get("page", "title"), "direct": early.Get("title")})
	ctx.Resource(value, "last", nil, resmon.DependsOn(site))
}

func providers(ctx *resmon.Context) {
	explicit := resmon.Providers(ctx.Provider("tf-local", "explicit", nil))
	given := ctx.Data("local_file", "given", resmon.Map{"filename": "given.txt"}, explicit)
	ctx.Resource("local_file", "copy", resmon.Map{"filename": "copy.txt", "content": given.Get("content")}, explicit)
	ctx.Resource("null_resource", "pinned", nil, resmon.ProviderVersion("3.3.0"))
	ctx.Export("size", ctx.External(file, "theirs", "given.txt", nil).Get("size"))
}

func reader(ctx *resmon.Context) {
	ctx.Export("theirs", ctx.OutputsOf("organization/conformance/dev").Get("greeting"))
}

func options(ctx *resmon.Context) {
	base := ctx.Resource(value, "base", nil)
	ctx.Resource(value, "tuned", resmon.Map{"a": 1, "b": 2, "c": 3},
		resmon.DependsOn(base),
		resmon.Protect(true),
		resmon.RetainOnDelete(true),
		resmon.DeletedWith(base),
		resmon.ReplaceWith(base),
		resmon.ReplacementTrigger("v1"),
		resmon.IgnoreChanges("a"),
		resmon.ReplaceOnChanges("b"),
		resmon.DeleteBeforeCreate(),
		resmon.SecretOutputs("c"),
		resmon.Timeouts(time.Minute, 2*time.Minute, 3*time.Minute),
	)
	ctx.Resource(random, "imported", resmon.Map{"length": 4}, resmon.ImportID("abcd"))
}

func logged(ctx *resmon.Context, name string, options ...resmon.Option) {
	ctx.Resource(command, name, resmon.Map{
		"create": "echo create " + name + " >>log",
		"delete": "sleep 0.2; echo delete " + name + " >>log",
	}, options...)
}

func before(ctx *resmon.Context) {
	logged(ctx, "marked")
	logged(ctx, "awaited")
	ctx.Resource(value, "old-name", nil)
	ctx.Resource(value, "swapped", nil, resmon.ReplacementTrigger(1))
}

func after(ctx *resmon.Context) {
	ctx.DeleteFirst("mark*")
	logged(ctx, "successor", resmon.AfterDeleteOf("awaited"))
	ctx.Resource(value, "new-name", nil, resmon.Aliases(value+"::old-name"))
	ctx.Resource(value, "swapped", nil, resmon.ReplacementTrigger(2), resmon.DeleteBeforeReplace(true))
}

func callbacks(ctx *resmon.Context) {
	word := ctx.Resource(command, "word", resmon.Map{"create": "echo quiet"})
	numbers := ctx.Resource(value, "numbers", resmon.Map{"big": int64(1<<53 + 1), "pin": resmon.Secret(1234)})
	loud := resmon.Apply(ctx, word.Get("stdout"), func(text string) (string, error) {
		return strings.ToUpper(text), nil
	})
	inner := resmon.Apply(ctx, loud, func(text string) (resmon.Output, error) {
		return ctx.Resource(value, "inner-"+text, resmon.Map{"n": 7}).Get("n"), nil
	})
	ctx.Resource(value, "shout", resmon.Map{"text": loud})
	ctx.Resource(value, "computed", resmon.Map{
		"inner": inner,
		"next":  resmon.Apply(ctx, numbers.Get("big"), func(big int64) (int64, error) { return big + 2, nil }),
		"pin":   resmon.Apply(ctx, numbers.Get("pin"), func(pin int) (int, error) { return pin + 1, nil }),
	})
}

func leaks(ctx *resmon.Context) {
	password := ctx.Resource("resmon:local:Random", "password", resmon.Map{"secret": true, "length": 24})
	resmon.Apply(ctx, password.Get("result"), func(text string) (resmon.Output, error) {
		return ctx.Resource(value, "app", resmon.Map{"url": "db://app:" + text + "@db"}).ID(), nil
	})
}

func pin(ctx *resmon.Context) {
	ctx.Resource(value, "lock", resmon.Map{"pin": resmon.Apply(ctx, ctx.SecretConfig("pin"), strconv.Atoi)})
}

func skipped(ctx *resmon.Context) {
	fresh := ctx.Resource(command, "fresh", resmon.Map{"create": "echo new"})
	resmon.Apply(ctx, fresh.Get("stdout"), func(string) (any, error) { keep(ctx); return nil, nil }) // line: skipped
}

func many(ctx *resmon.Context) {
	var group sync.WaitGroup
	for index := range 10_000 {
		group.Go(func() { ctx.Resource(value, fmt.Sprint("v", index), resmon.Map{"index": index}) })
	}
	group.Wait()
	// A library's goroutine may outlive the program.
	sql.OpenDB(nil)
}

func keep(ctx *resmon.Context) {
	ctx.Resource(file, "keep", resmon.Map{"path": "keep.txt", "content": "precious"})
}

func boom(any) (any, error) { return nil, errors.New("boom") }

func failedSource(ctx *resmon.Context) {
	broken := ctx.Resource(command, "broken", resmon.Map{"create": "exit 3"})
	ctx.Resource(value, "reader", resmon.Map{"text": resmon.Apply(ctx, broken.Get("stdout"), boom)})
}

func missingPath(ctx *resmon.Context) {
	source := ctx.Resource(value, "source", resmon.Map{"present": 1})
	ctx.Resource(value, "reader", resmon.Map{"n": source.Get("absent")}) // line: missing-path
}

func deadlock(ctx *resmon.Context) {
	own := resmon.Apply(ctx, ctx.Ref(value, "v").Get("n"), func(n int) (int, error) { return n, nil }) // line: deadlock
	ctx.Resource(value, "v", resmon.Map{"n": own})
}

func losesDaemon(ctx *resmon.Context) {
	killer := ctx.Resource(command, "killer", resmon.Map{"create": `kill -KILL "$DAEMON"`})
	resmon.Apply(ctx, killer.Get("stdout"), boom)
}

func stringifies(ctx *resmon.Context) {
	text := fmt.Sprintf("id: %x", ctx.Resource(value, "v", nil).ID()) // line: stringifies
	ctx.Resource(value, "reader", resmon.Map{"text": strings.ToUpper(text)})
}

func forgets(ctx *resmon.Context) {
	var group sync.WaitGroup
	group.Go(func() {
		time.Sleep(time.Minute) // line: forgets
		keep(ctx)
	})
}

func swallows(ctx *resmon.Context) {
	policy, _ := json.Marshal(resmon.Map{"peer": ctx.Ref(value, "v").ID()}) // line: swallows
	ctx.Resource(file, "keep", resmon.Map{"path": "keep.txt", "content": string(policy)})
}

var scenarios = map[string]func(*resmon.Context){
	"cycle":         cycle,
	"components":    components,
	"providers":     providers,
	"reader":        reader,
	"options":       options,
	"before":        before,
	"after":         after,
	"callbacks":     callbacks,
	"leaks":         leaks,
	"pin":           pin,
	"skipped":       skipped,
	"many":          many,
	"keep":          keep,
	"failed-source": failedSource,
	"missing-path":  missingPath,
	"deadlock":      deadlock,
	"loses-daemon":  losesDaemon,
	"stringifies":   stringifies,
	"forgets":       forgets,
	"swallows":      swallows,

	"dry-run":         func(ctx *resmon.Context) { ctx.Resource(value, "mode", resmon.Map{"dry": ctx.IsDryRun()}) },
	"callback-throws": func(ctx *resmon.Context) { resmon.Apply(ctx, ctx.Resource(value, "v", nil).ID(), boom) },
	"plain-secret":    func(ctx *resmon.Context) { ctx.Config("password") },
	"panics":          func(*resmon.Context) { panic("boom") },
	"exits":           func(*resmon.Context) { os.Exit(0) },
	"goexit":          func(*resmon.Context) { runtime.Goexit() },
}

func program(ctx *resmon.Context) error {
	switch name := os.Args[1]; name {
	case "values":
		return values(ctx)
	case "throws":
		return errors.New("boom")
	default:
		scenarios[name](ctx)
		return nil
	}
}

func report(event *resmon.Event) {
	step := event.GetStep()
	if step.GetAction() == resmonv1.Action_ACTION_CREATE && step.GetStatus() == resmonv1.StepStatus_STEP_STATUS_DONE {
		fmt.Println("created", step.Urn)
	}
}

func operate(ctx context.Context, operation string) (*resmon.Result, error) {
	stack := resmon.Stack{
		Project:      "conformance",
		Config:       map[string]string{"greeting": "hello"},
		SecretConfig: map[string]string{"password": "hunter2"},
		OnEvent:      report,
	}
	switch operation {
	case "preview":
		return stack.Preview(ctx, program)
	case "refresh":
		return stack.Refresh(ctx, nil)
	case "destroy":
		return stack.Destroy(ctx, nil)
	case "decline":
		stack.Confirm = func(counts *resmon.Counts) bool { return counts.Create == 0 }
	case "delete-first":
		stack.SkipPreview = true
		stack.Options = &resmon.RunOptions{DeleteBeforeCreate: resmonv1.DeleteBeforeCreate_DELETE_BEFORE_CREATE_ALWAYS}
	case "move":
		policies := []*resmon.ProviderPolicy{{Scope: "tf-aws", HarmlessSettings: []string{"profile"}}}
		stack.Options = &resmon.RunOptions{SkipRefresh: true, ProviderChange: resmon.ProviderChangeMove, Policies: policies}
	case "same-place":
		stack.Options = &resmon.RunOptions{Refresh: true, ProviderChange: resmon.ProviderChangeSamePlace}
	case "planned":
		stack.Options = &resmon.RunOptions{SavePlan: true}
		preview, err := stack.Preview(ctx, program)
		if err != nil {
			return nil, err
		}
		stack.Options = &resmon.RunOptions{Plan: preview.Plan}
	}
	return stack.Up(ctx, program)
}

func main() {
	if len(os.Args) == 2 {
		resmon.Main(program)
		return
	}
	result, err := operate(context.Background(), os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	fmt.Printf("create=%d delete=%d refresh=%d\n", result.Counts.Create, result.Counts.Delete, result.Counts.Refresh)
	fmt.Println("greeting:", result.Outputs["greeting"])
}
