package funcs

import (
	"math/big"
	"net"
	"regexp"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func networkFunctions() map[string]builtin {
	prefix, newBits := text("prefix"), param("newbits", cty.Number)
	subnetList := defineVariadic(cty.List(cty.String), inNetwork(subnets), prefix, newBits)
	subnetList.measured = true
	return map[string]builtin{
		"cidrcontains": defineNullable(cty.Bool, inNetwork(networkContains), text("containing_prefix"), text("contained_ip_or_prefix")),
		"cidrhost":     define(cty.String, inNetwork(host), prefix, param("hostnum", cty.Number)),
		"cidrnetmask":  define(cty.String, inNetwork(netmask), prefix),
		"cidrsubnet":   define(cty.String, inNetwork(subnet), prefix, newBits, param("netnum", cty.Number)),
		"cidrsubnets":  subnetList,
	}
}

var leadingZeros = regexp.MustCompile(`(^|[.:/])0+([[:xdigit:]])`)

// withoutLeadingZeros is needed because the language reads 010 as ten, and Go refuses it.
func withoutLeadingZeros(address cty.Value) string {
	return leadingZeros.ReplaceAllString(address.AsString(), "$1$2")
}

// inNetwork parses the first argument for a function that works within a network.
func inNetwork(run func(network *net.IPNet, args []cty.Value) (cty.Value, error)) body {
	return func(args []cty.Value) (cty.Value, error) {
		_, network, err := net.ParseCIDR(withoutLeadingZeros(args[0]))
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "%q is not a network in CIDR notation, such as 10.0.0.0/16", args[0].AsString())
		}
		return run(network, args)
	}
}

func bigWholeNumber(args []cty.Value, index int) (*big.Int, error) {
	number := args[index].AsBigFloat()
	if !number.IsInt() {
		return nil, function.NewArgErrorf(index, "a whole number is required")
	}
	whole, _ := number.Int(nil)
	return whole, nil
}

func host(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	number, err := bigWholeNumber(args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	address, err := cidr.HostBig(network, number)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(address.String()), nil
}

func netmask(network *net.IPNet, _ []cty.Value) (cty.Value, error) {
	if network.IP.To4() == nil {
		return cty.NilVal, function.NewArgErrorf(0, "only an IPv4 network has a netmask")
	}
	return cty.StringVal(net.IP(network.Mask).String()), nil
}

func subnet(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	newBits, err := wholeNumber(args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	// The library's sum of the two lengths would overflow.
	if newBits > 8*net.IPv6len {
		return cty.NilVal, function.NewArgErrorf(1, "no address has that many bits")
	}
	number, err := bigWholeNumber(args, 2)
	if err != nil {
		return cty.NilVal, err
	}
	part, err := cidr.SubnetBig(network, newBits, number)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(part.String()), nil
}

// subnets gives each subnet the first place after the one before that is aligned to its size.
func subnets(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	prefixBits, addressBits := network.Mask.Size()
	mostNewBits := min(addressBits-prefixBits, 32)
	// Places are counted in subnets of the smallest size allowed.
	var taken int64
	var results []cty.Value
	for i := 1; i < len(args); i++ {
		newBits, err := wholeNumber(args, i)
		if err != nil {
			return cty.NilVal, err
		}
		if newBits < 1 || newBits > mostNewBits {
			return cty.NilVal, function.NewArgErrorf(i, "it must be at least 1, and for %s at most %d", network, mostNewBits)
		}
		size := int64(1) << (mostNewBits - newBits)
		number := (taken + size - 1) / size
		part, err := cidr.SubnetBig(network, newBits, big.NewInt(number))
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(i, "%s has no room left for a /%d", network, prefixBits+newBits)
		}
		taken = (number + 1) * size
		results = append(results, cty.StringVal(part.String()))
	}
	return listOf(cty.String, results), nil
}

func networkContains(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	given := withoutLeadingZeros(args[1])
	first := net.ParseIP(given)
	last := first
	if first == nil {
		_, inner, err := net.ParseCIDR(given)
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(1, "%q is neither an IP address nor a network", args[1].AsString())
		}
		first, last = cidr.AddressRange(inner)
	}
	if (first.To4() == nil) != (network.IP.To4() == nil) {
		return cty.NilVal, function.NewArgErrorf(1, "both must be IPv4, or both IPv6")
	}
	return cty.BoolVal(network.Contains(first) && network.Contains(last)), nil
}
