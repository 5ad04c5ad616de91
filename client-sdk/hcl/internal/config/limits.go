package config

import (
	"bytes"
	"encoding/json"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The parser and the evaluator recurse, and Go cannot recover from an overflow of the stack. So the
// depth of the tree is bounded beforehand, from the tokens.
const (
	maxNesting = 500
	// Each operator in a chain is one more level of the tree, though a far cheaper one.
	maxOperators = 10_000
	// To write 1e999999999 as a string takes hours.
	maxExponentDigits = 4
)

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

func checkLimits(tokens hclsyntax.Tokens) hcl.Diagnostics {
	type level struct {
		closer hclsyntax.TokenType
		// outside is how many operators the enclosing expressions have.
		outside int
	}
	levels := []level{{closer: hclsyntax.TokenNil}}
	operators, directives := 0, 0
	for at := range tokens {
		token, innermost := &tokens[at], levels[len(levels)-1]
		switch token.Type {
		case innermost.closer:
			levels, operators = levels[:len(levels)-1], innermost.outside
		case hclsyntax.TokenOBrack:
			operators++
			fallthrough
		case hclsyntax.TokenOBrace, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			levels = append(levels, level{closers[token.Type], operators})
		case hclsyntax.TokenTemplateControl:
			levels = append(levels, level{closers[token.Type], operators})
			directives = max(0, directives+directiveStep(tokens[at+1:]))
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = innermost.outside
		case hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		case hclsyntax.TokenNumberLit:
			if hasHugeExponent(token.Bytes) {
				return hugeNumber(token.Range)
			}
		}
		if len(levels)+directives > maxNesting {
			return tooDeep(token.Range)
		}
		if operators > maxOperators {
			return failure(token.Range, "Expression is too long", "It has more than %d operators. Split it into locals.", maxOperators)
		}
	}
	return nil
}

// directiveStep says whether the tokens after a "%{" open a directive or close one.
func directiveStep(tokens hclsyntax.Tokens) int {
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment {
			continue
		}
		switch string(token.Bytes) {
		case "if", "for":
			return 1
		case "endif", "endfor":
			return -1
		}
		break
	}
	return 0
}

func checkJSONLimits(text []byte, name string) hcl.Diagnostics {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '{', '[':
			if depth++; depth > maxNesting {
				return tooDeep(rangeAt(text, name, at))
			}
		case '}', ']':
			depth = max(0, depth-1)
		case 'e', 'E':
			if hasHugeExponent(text[at:min(len(text), at+32)]) {
				return hugeNumber(rangeAt(text, name, at))
			}
		case '"':
			start := at
			for at++; at < len(text) && text[at] != '"' && text[at] != '\n'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			if diags := checkJSONString(text[start:min(len(text), at+1)]); diags != nil {
				diags[0].Subject = rangeAt(text, name, start).Ptr()
				return diags
			}
		}
	}
	return nil
}

// checkJSONString is needed because a string is parsed as a template when it is evaluated.
func checkJSONString(quoted []byte) hcl.Diagnostics {
	var template string
	if !bytes.ContainsAny(quoted, `{\`) || json.Unmarshal(quoted, &template) != nil {
		return nil
	}
	tokens, _ := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos)
	return checkLimits(tokens)
}

func hasHugeExponent(number []byte) bool {
	at := bytes.IndexAny(number, "eE")
	if at < 0 {
		return false
	}
	exponent := bytes.TrimLeft(number[at+1:], "+-0")
	return len(exponent)-len(bytes.TrimLeft(exponent, "0123456789")) > maxExponentDigits
}

func tooDeep(at hcl.Range) hcl.Diagnostics {
	return failure(at, "Nested too deeply", "Blocks, brackets and templates may be nested %d deep. Look for ones that are never closed.", maxNesting)
}

func hugeNumber(at hcl.Range) hcl.Diagnostics {
	return failure(at, "Number is out of range", "An exponent may have %d digits. If this is text, put it in quotes.", maxExponentDigits)
}
