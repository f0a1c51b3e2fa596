import{Hn as e}from"./common-DUFH-5Lm.js";function t(t){switch(t.type){case`text`:case`reasoning`:case`tool_result`:return t.content;case`tool_call`:return`${t.name}(${t.arguments})`;case`media`:return`[${t.mime_type??`media`}]`;case`other`:return e(t.value)}}function n(e,n){let r=e[`${n}_messages`];return r.map(({role:e,parts:n})=>(r.length>1?`${e}: `:``)+n.map(t).join(`
`)).join(`

`)||(e[n]??``)}export{n as t};