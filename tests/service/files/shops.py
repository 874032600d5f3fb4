"""Made-up rows in the layouts that shops export."""

SHOPIFY_PRODUCTS = (
    "Handle,Title,Body (HTML),Vendor,Product Category,Type,Tags,Published,Option1 Name,Option1 Value,Variant SKU,"
    "Variant Inventory Qty,Variant Price,Image Src,Image Position,Cost per item,Care (product.metafields.custom.care),"
    "Status\n"
    'linen-apron,Linen Apron,"<p>Washed linen &amp; two pockets.</p>\n<ul><li>Made to last</li></ul>",Fernhill,'
    'Home > Kitchen,Apron,"kitchen, linen",TRUE,Size,Small,AP-S,3,24.00,https://cdn.example.com/a1.jpg?v=1,1,9.10,30,'
    "active\n"
    "linen-apron,,,,,,,,,Large,'0042,4,26.00,https://cdn.example.com/a2.jpg,2,9.90,,\n"
    "linen-apron,,,,,,,,,,,,,https://cdn.example.com/a3.jpg,3,,,\n"
    "oak-spoon,Oak Spoon,,Fernhill,,,,FALSE,Title,Default Title,SP,0,9.00,,,,by hand,draft\n"
    "tin-mug,Tin Mug,,Fernhill,,,,TRUE,Size,Tall,,1,7.00,,,,,active\n"
)
WOOCOMMERCE_PRODUCTS = (
    'ID,Type,SKU,Name,Published,"Visibility in catalog",Description,"Date sale price starts","In stock?",Stock,'
    '"Regular price",Categories,Images,Parent,"Attribute 1 name","Attribute 1 value(s)","Meta: _private"\n'
    '39,variation,AP-S,"Apron - Small",1,visible,,"2024-03-01 0:00:00",1,parent,"24,50",,,AP,Size,Small,\n'
    '40,variable,AP,"Apron &amp; Ties",1,visible,"[vc_row]<p>Washed linen.</p>\\nTwo pockets.[/vc_row]",,1,5,,'
    '"Home > Kitchen, Gifts\\, small","https://example.com/a.jpg, https://example.com/b.jpg",,Size,"Small, Large",x\n'
    "41,simple,SP,Spoon,'-1,visible,,,0,,9,Home,,,,,\n"
    '42,variation,AP-L,"Apron - Large",0,visible,,,0,,26,,,id:40,Size,Large,\n'
    "43,simple,,Mug,1,hidden,,,backorder,,7,Home,,,,,\n"
    '44,variation,X,"Gone - Red",1,visible,,,1,,1,,,id:7,,,\n'
)
SHOPIFY_ORDERS = (
    "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,"
    "Lineitem fulfillment status,Billing Name,Cancelled at,Id\n"
    "#1001,Ann@example.com,paid,2024-03-01 10:00:00 -0400,1,Linen Apron - Small,AP-S,fulfilled,Ann P,,5001\n"
    "#1001,,,,2,Linen Apron - Large,0042,fulfilled,,,\n"
    "#1001,,,,1,Tin Mug - Tall,,fulfilled,,,\n"
    "#1002,bo@example.com,refunded,2024-03-02 10:00:00 -0400,1,Oak Spoon,SP,fulfilled,Bo,,5002\n"
    "#1002,bo@example.com,,2024-03-02 10:00:00 -0400,1,Linen Apron - Small,AP-S,fulfilled,,,\n"
    "#1003,cy@example.com,paid,2024-03-03 10:00:00 -0400,1,Oak Spoon,SP,pending,Cy,2024-03-04 10:00:00 -0400,5003\n"
    "#1004,ann@example.com,pending,2024-03-05 10:00:00 -0400,4,Oak Spoon,SP,pending,Ann P,,5004\n"
)
