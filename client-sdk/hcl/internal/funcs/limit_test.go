package funcs

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/marks"
)

// doubled is small in memory, and has 2^times leaves.
func doubled(leaf cty.Value, times int) cty.Value {
	for range times {
		leaf = cty.TupleVal([]cty.Value{leaf, leaf})
	}
	return leaf
}

func repeated(element cty.Value, count int) cty.Value {
	elements := make([]cty.Value, count)
	for i := range elements {
		elements[i] = element
	}
	return cty.TupleVal(elements)
}

func TestMuchFromLittleIsRefusedBeforeItIsBuilt(t *testing.T) {
	const limit = 1 << 20
	folder := t.TempDir()
	write(t, folder, "large", "")
	must(t, os.Truncate(filepath.Join(folder, "large"), 1<<30))
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	for range 200 {
		writer.Write(make([]byte, limit))
	}
	must(t, writer.Close())
	aliases := "a0: &a0 [x, x]\n"
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}

	ctx := scope(Table(Options{Folder: folder, MaxBytes: limit}))
	page := cty.StringVal(strings.Repeat("a\n", 1<<17))
	ctx.Variables = map[string]cty.Value{
		"page": page, "pages": repeated(page, 1000), "row": repeated(cty.True, 40_000),
		"packed": cty.StringVal(toBase64(packed.Bytes())), "aliases": cty.StringVal(aliases),
	}
	for _, source := range []string{
		`setproduct(range(1000), range(1000), range(1000))`,
		`format("%999999999s", "")`,
		`format("%99999999999999999999999s", "")`,
		`format("%.999999999f", 1)`,
		`format("%d", "1e600000000")`,
		`format(join("", [for i in range(1000) : "%[1]s"]), page)`,
		`format("%v", pages)`,
		`formatlist("%900000d", range(1000))`,
		`formatlist("%s%s", page, range(1000))`,
		`indent(999999999, "a")`,
		`indent(2000, page)`,
		`join("", pages)`,
		`join(page, range(1000))`,
		`replace(page, "a", page)`,
		`replace(page, "", page)`,
		`replace(page, "/a/", page)`,
		`replace(page, "/(?s).+/", join("", [for i in range(1000) : "$0"]))`,
		`split("", page)`,
		`regexall("(((((a)))))", page)`,
		`base64gunzip(packed)`,
		`file("large")`,
		`filebase64("large")`,
		`templatefile("large", {})`,
		`templatestring("$${indent(2000, page)}", { page = page })`,
		`templatestring("$${p}$${p}$${p}$${p}$${p}", { p = page })`,
		`yamldecode(aliases)`,
		`concat(row, row)`,
		`flatten([row, [row]])`,
		`jsonencode(pages)`,
		`yamlencode(pages)`,
		`provider::terraform::encode_expr(pages)`,
		`provider::terraform::encode_tfvars({ a = pages })`,
		`base64encode(join("", [page, page, page, "a"]))`,
		`parseint(replace(page, "\n", ""), 16)`,
		`tonumber("1e600000000")`,
		`tostring(1e600000000)`,
		`upper(1e-600000)`,
		`ceil("1e600000000")`,
		`sum([1, "1e600000000"])`,
		`jsonencode(jsondecode("[1e600000000]"))`,
		`indent(999999999, sensitive("a"))`,
		`try(indent(999999999, "a"), "fallback")`,
		`can(try([indent(999999999, "a")], 1))`,
		`try(templatestring("$${try(file(\"large\"), 1)}", {}), 1)`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, diags := parse(t, source).Value(ctx)
		runtime.ReadMemStats(&after)
		if _, ok := LimitIn(diags); !ok || !strings.Contains(said(diags), "--max-resource-bytes") {
			t.Errorf("%s: %.300s", source, said(diags))
		}
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 100*limit {
			t.Errorf("%s took %d MiB", source, spent>>20)
		}
	}

	// What is large but builds little is allowed.
	holds(t, ctx,
		`length(concat(pages, pages)) == 2000`,
		`length(values({ a = pages })) == 1`,
		`length(setproduct(pages, [])) == 0`,
		`format("%.2s", page) == "a\n"`,
		`replace(page, "/(?s)(.)(.*)/", "$2$1") != page`,
	)
}

func TestShortListsObeyASmallLimit(t *testing.T) {
	ctx := scope(Table(Options{MaxBytes: 100}))
	for _, source := range []string{`range(100)`, `cidrsubnets("10.0.0.0/8", 8, 8, 8, 8, 8, 8, 8, 8, 8, 8)`} {
		if text := failure(t, ctx, source); !strings.Contains(text, "limit of 100 bytes") {
			t.Errorf("%s: %s", source, text)
		}
	}
	holds(t, ctx, `length(filesha256("testdata/cases.txt")) == 64`)
}

func TestAValueThatDoublesItselfIsNotWalkedToItsEnd(t *testing.T) {
	ctx := scope(Table(Options{MaxBytes: 1 << 20}))
	ctx.Variables["vast"] = doubled(cty.True, 80)
	holds(t, ctx,
		`length(vast) == 2`,
		`length(element(vast, 1)) == 2`,
		`lookup(merge({ a = vast }, { b = sensitive(vast), c = true }), "c", vast)`,
	)
	for _, source := range []string{`flatten(vast)`, `try(vast, 1)`} {
		if text := failure(t, ctx, source); !strings.Contains(text, "--max-resource-bytes") {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestSize(t *testing.T) {
	value := evaluate(t, scope(Builtin()), `{ (format("%100s", "")) = [sensitive(format("%1000s", "")), u.any, t.str, toset([1e90])] }`)
	if size := Size(value.Mark(origin{}), 1<<20); size < 1190 || size > 1250 {
		t.Errorf("the size is %d", size)
	}
	if size := Size(doubled(cty.StringVal("a").Mark(marks.Sensitive), 100), 1000); size <= 1000 || size > 1010 {
		t.Errorf("it stopped at %d", size)
	}
}

type failing struct {
	hclsyntax.LiteralValueExpr
	extra any
}

func (e *failing) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	return cty.DynamicVal, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Failed", Detail: "too many turns", Extra: e.extra}}
}

func TestTryAndCanPassOnALimitThatIsADiagnosticsExtra(t *testing.T) {
	for _, source := range []string{`try(x, 1)`, `can(x)`} {
		for _, extra := range []any{LimitError{"too many turns"}, &LimitError{}, fmt.Errorf("ordinary")} {
			call := parse(t, source).(*hclsyntax.FunctionCallExpr)
			call.Args[0] = &failing{extra: extra}
			_, diags := call.Value(scope(Builtin()))
			if _, isLimit := asLimit(extra.(error)); isLimit != strings.Contains(said(diags), "too many turns") {
				t.Errorf("%s with %#v: %v", source, extra, diags)
			}
		}
	}
}

func TestWhatWouldNeverEndIsNamed(t *testing.T) {
	folder := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	write(t, folder, "self.tpl", `${templatefile("self.tpl", { a = sensitive(1) })}!`)
	write(t, folder, "twice.tpl", `${try(core::templatefile("twice.tpl", {}), 1)}${templatefile("twice.tpl", {})}`)
	write(t, folder, "loop/file", "")
	must(t, os.Symlink(".", filepath.Join(folder, "loop/a")))
	must(t, os.Symlink(".", filepath.Join(folder, "loop/b")))
	ctx := scope(Table(Options{Folder: folder}))
	ctx.Variables["open"] = cty.StringVal(strings.Repeat("[", 5_000_000))
	ctx.Variables["dashes"] = cty.StringVal(strings.Repeat("- ", 5_000_000))
	ctx.Variables["quine"] = cty.StringVal("${templatestring(q, { q = q })}")
	ctx.Variables["tree"] = cty.StringVal(`%{ if n > 0 }%{ for i in [1, 2] }${templatestring(q, { q = q, n = n - 1 })}%{ endfor }%{ endif }`)
	for source, want := range map[string]string{
		`file("pipe")`:                               "pipe, socket or device",
		`filesha256("pipe")`:                         "pipe, socket or device",
		`templatefile("pipe", {})`:                   "pipe, socket or device",
		`filemd5("/dev/zero")`:                       "pipe, socket or device",
		`fileset("loop", "**/*.tf")`:                 "links that lead in a circle",
		`templatefile("self.tpl", {})`:               "includes itself",
		`templatefile("twice.tpl", {})`:              "includes itself",
		`templatestring(quine, { q = quine })`:       "includes itself",
		`templatestring(tree, { q = tree, n = 60 })`: "includes itself",
		`jsondecode(open)`:                           "levels deep",
		`yamldecode(open)`:                           "levels deep",
		`yamldecode(dashes)`:                         "levels deep",
		`templatestring("$${${open}", {})`:           "levels deep",
		`bcrypt("a", 31)`:                            "takes too long",
	} {
		if text := failure(t, ctx, source); !strings.Contains(text, want) || len(text) > 1000 {
			t.Errorf("%s: %.1000s", source, text)
		}
	}
	holds(t, ctx, `jsondecode(jsonencode(open)) == open`)
	holds(t, ctx, `length(fileset(".", "pipe")) == 0`, `length(fileset(".", "pipe/*")) == 0`, `length(fileset("pipe", "*")) == 0`)
}
