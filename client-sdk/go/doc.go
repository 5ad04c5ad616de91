// Package resmon declares infrastructure for the resmon daemon to build.
//
// A [Program] says what should exist. Declaring never blocks, an [Output] is symbolic, and the
// order does not matter. These two resources hold each other's id:
//
//	resmon.Main(func(ctx *resmon.Context) error {
//		later := ctx.Ref("resmon:local:Value", "b")
//		a := ctx.Resource("resmon:local:Value", "a", resmon.Map{"peer": resmon.Deferred(later.ID(), "")})
//		ctx.Resource("resmon:local:Value", "b", resmon.Map{"peer": a.ID()})
//		return nil
//	})
//
// `resmon up` launches a program that calls [Main]. With a [Stack], a program opens a run itself.
// Either way, an error, a panic or an early exit fails the run, and nothing counts as dropped.
package resmon
