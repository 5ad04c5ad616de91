package register

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"resmon.invalid/hcl/internal/daemon"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

const joinType = "resmon:hcl:Dependencies"

// joins registers a local for each long list of dependencies. Whatever needs them all then has one edge.
type joins struct {
	pass    *daemon.Pass
	byList  map[[sha256.Size]byte]string
	byBlock map[*block]string
}

func newJoins(pass *daemon.Pass) *joins {
	return &joins{pass, map[[sha256.Size]byte]string{}, map[*block]string{}}
}

func (j *joins) of(addresses []string) string {
	sum := sha256.Sum256([]byte(strings.Join(addresses, "\n")))
	if j.byList[sum] == "" {
		name := fmt.Sprintf("list %d", len(j.byList)+1)
		j.pass.Register(&pb.Registration{
			Kind: pb.ResourceKind_RESOURCE_KIND_LOCAL, Type: joinType, Name: name, Options: &pb.ResourceOptions{DependsOn: addresses},
		})
		j.byList[sum] = joinType + "::" + name
	}
	return j.byList[sum]
}

func (j *joins) ofBlock(b *block) string {
	if j.byBlock[b] == "" {
		j.byBlock[b] = j.of(b.addresses)
	}
	return j.byBlock[b]
}
